package api

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	jsonType = "application/json"
	// bodyTimeout is how long a client has to send a request's body.
	bodyTimeout = time.Minute
)

// useProblems sets huma's error type, which it keeps for the whole process.
var useProblems = sync.OnceFunc(func() { huma.NewError = humaProblem })

// newAPI returns an API with no routes: huma's own pages are left out.
func newAPI(mux *http.ServeMux) huma.API {
	useProblems()
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaName)
	schemas.RegisterTypeAlias(reflect.TypeFor[tenant.Duration](), reflect.TypeFor[string]())
	schemas.RegisterTypeAlias(reflect.TypeFor[tenant.Size](), reflect.TypeFor[string]())
	return humago.New(mux, huma.Config{
		OpenAPI: &huma.OpenAPI{
			Info: &huma.Info{Title: "Bulkhead", Version: "1"},
			Components: &huma.Components{
				Schemas:         schemas,
				SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
			},
			Security: []map[string][]string{{"token": {}}},
		},
		Formats:       huma.DefaultFormats,
		DefaultFormat: jsonType,
	})
}

// schemaName keeps the tenant file's types apart from messages of the same name.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[wire.RequestRecord]() {
		return "EdgeError" // generated clients know it so
	}
	name := huma.DefaultSchemaNamer(t, hint)
	if t.PkgPath() == reflect.TypeFor[tenant.Document]().PkgPath() {
		return "Tenant" + name
	}
	return name
}

func specification(api huma.API) http.HandlerFunc {
	render := sync.OnceValues(func() ([]byte, error) { return json.Marshal(api.OpenAPI()) })
	return func(w http.ResponseWriter, _ *http.Request) {
		text, err := render()
		if err != nil {
			newProblem(http.StatusInternalServerError, err.Error()).write(w)
			return
		}
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(text)
	}
}

// route describes one operation.
type route struct {
	id, method, path, summary string
	// body is the type that describes the request's body, if it has one. Handlers
	// take the raw bytes, whatever their Content-Type, and decode them themselves.
	body         reflect.Type
	maxBody      int64
	optionalBody bool
}

// reply is an answer of 200 with a JSON body.
type reply[T any] struct{ Body T }

func answer[T any](body T, err error) (*reply[T], error) { return &reply[T]{Body: body}, err }

func register[I, O any](s *server, r route, handle func(context.Context, *I) (*O, error)) {
	operation := huma.Operation{OperationID: r.id, Method: r.method, Path: r.path, Summary: r.summary}
	if r.body != nil {
		operation.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{}}
		operation.MaxBodyBytes, operation.BodyReadTimeout = r.maxBody, bodyTimeout
	}
	operation.Responses = map[string]*huma.Response{}
	huma.Register(s.api, operation, func(ctx context.Context, input *I) (*O, error) {
		output, err := handle(ctx, input)
		if err == nil {
			return output, nil
		}
		failure := s.explain(err)
		if failure.Status == http.StatusInternalServerError && ownTenant(ctx) != "" {
			// The cause may name another tenant.
			failure = newProblem(failure.Status, "control failed; try again, or ask the operator to look in its log")
		}
		return nil, failure
	})

	// huma has described a raw body as bytes, and knows of only one success.
	if r.body != nil {
		schema := s.api.OpenAPI().Components.Schemas.Schema(r.body, true, "")
		*operation.RequestBody = huma.RequestBody{Required: !r.optionalBody, Content: map[string]*huma.MediaType{jsonType: {Schema: schema}}}
	}
	if reflect.TypeFor[O]() == reflect.TypeFor[changeReply]() {
		unchanged := operation.Responses[strconv.Itoa(http.StatusOK)]
		changed := *unchanged
		unchanged.Description, changed.Description = "Nothing changed", "The change is stored, and its rollout has begun"
		operation.Responses[strconv.Itoa(http.StatusAccepted)] = &changed
	}
}
