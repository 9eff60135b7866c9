package admin

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const maxExplainBytes = 1 << 20

func (s *server) explain(w http.ResponseWriter, r *http.Request) {
	explainer, ok := s.Node.(wire.Explainer)
	if !ok {
		s.elsewhere(w, r)
		return
	}
	var request wire.ExplainRequest
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxExplainBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		refuse(w, http.StatusUnprocessableEntity, `the body cannot be read (%.200v); send up to 1MiB of JSON, such as {"url": "https://example.com/"}`, err)
		return
	}
	explanation, err := explainer.Explain(request)
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		refuse(w, problem.Status, "%s", problem.Detail)
	} else if err != nil {
		refuse(w, http.StatusInternalServerError, "%v", err)
	} else {
		answer(w, explanation)
	}
}
