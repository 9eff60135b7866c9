package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnAssetIsKeptOnlyUnderItsOwnVersion(t *testing.T) {
	for target, kept := range map[string]bool{
		assetPath(styleSheet):                     true,
		prefix + "assets/" + styleSheet:           false,
		prefix + "assets/" + styleSheet + "?v=00": false,
	} {
		request, answer := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
		request.SetPathValue("name", styleSheet)
		serveAsset(answer, request)
		if got := answer.Header().Get("Cache-Control"); answer.Code != http.StatusOK || strings.Contains(got, "immutable") != kept {
			t.Errorf("%s: %d, with %q", target, answer.Code, got)
		}
	}
}
