package console

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"sync"
	"time"
)

const styleSheet = "console.css"

type asset struct {
	data []byte
	tag  string
}

// assets are by name. All style sheets are served as one, in order of name.
var assets = sync.OnceValue(func() map[string]asset {
	all := map[string]asset{}
	entries, _ := fs.ReadDir(files, "assets") // They are embedded.
	for _, entry := range entries {
		name := entry.Name()
		data, _ := files.ReadFile("assets/" + name)
		if path.Ext(name) == ".css" {
			name = styleSheet
		}
		data = append(all[name].data, data...)
		all[name] = asset{data, fmt.Sprintf("%.8x", sha256.Sum256(data))}
	}
	return all
})

var assetTypes = map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

// assetPath names the asset's content too, so that a browser need not ask for it again.
func assetPath(name string) string { return prefix + "assets/" + name + "?v=" + assets()[name].tag }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	found, ok := assets()[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", assetTypes[path.Ext(name)])
	w.Header().Set("Cache-Control", "no-cache")
	if r.URL.Query().Get("v") == found.tag {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	w.Header().Set("ETag", `"`+found.tag+`"`)
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(found.data))
}
