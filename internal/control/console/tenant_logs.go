package console

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const shownLogLines = 100

// actionLog is the latest lines that pass a page's filters.
type actionLog struct {
	documentHead
	// Lines are newest first, and Earlier says that there are more.
	Lines   []wire.LogLine
	Earlier bool
	query   wire.LogQuery
}

func (c *Console) actionLogRoutes() {
	c.tab(wire.KindTenant, "logs", page{view: "action-log", title: "Action logs", every: time.Second, load: loadActionLog})
}

// loadActionLog reads, for a live page, only what has come since its last load.
func loadActionLog(v *visit) (any, error) {
	log, ok := v.kept.(*actionLog)
	if !ok {
		filters := v.r.URL.Query()
		since, err := wire.ParseSince(filters.Get("since"), time.Now())
		if err != nil {
			return nil, refusal(http.StatusBadRequest, err.Error())
		}
		log = &actionLog{documentHead: v.document, query: wire.LogQuery{
			Errors: filters.Has("errors"), Action: strings.TrimSpace(filters.Get("action")), RequestID: strings.TrimSpace(filters.Get("request")), Since: since,
		}}
		v.kept = log
	}
	for more := true; more; {
		found, err := v.api.Logs(v.ctx, log.Name, log.query)
		if err != nil {
			return nil, err
		}
		slices.Reverse(found.Items)
		if log.Lines = append(found.Items, log.Lines...); len(log.Lines) > shownLogLines {
			log.Lines, log.Earlier = log.Lines[:shownLogLines], true
		}
		log.query.After, more = found.Cursor, found.Next != ""
	}
	return log, nil
}
