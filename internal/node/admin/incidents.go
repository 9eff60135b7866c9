package admin

import (
	"net/http"
	"slices"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func (s *server) incidents(w http.ResponseWriter, r *http.Request) {
	query, err := wire.ParseIncidentQuery(r.URL.Query())
	if err != nil {
		refuse(w, http.StatusUnprocessableEntity, "%v", err)
		return
	}
	answer(w, query.Page(s.Node.Incidents()))
}

func (s *server) incident(w http.ResponseWriter, r *http.Request) {
	all := s.Node.Incidents()
	at := slices.IndexFunc(all, func(i wire.Incident) bool { return i.ID == r.PathValue("id") })
	if at < 0 {
		refuse(w, http.StatusNotFound, "this node has no such incident; ask control, which keeps them for longer")
		return
	}
	answer(w, all[at])
}
