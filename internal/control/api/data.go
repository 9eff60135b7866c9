package api

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	dataPath        = "/v1/data/{kind}"
	dataVersionPath = dataPath + "/versions/{version}"
	maxDataRequest  = 1 << 10
)

// OfKind is the parameter that names a kind of platform data.
type OfKind struct {
	Kind wire.DataKind `path:"kind" doc:"geoip, reputation, bots or rules."`
}

type dataVersionInput struct {
	OfKind
	Version uint64 `path:"version"`
	Waiting
}

type dataRequestInput struct {
	OfKind
	RawBody []byte
}

func (s *server) dataRoutes() {
	register(s, route{id: "list-data", method: http.MethodGet, path: "/v1/data", summary: "Read where each kind of platform data stands"},
		func(ctx context.Context, _ *struct{}) (*reply[wire.DataList], error) {
			return answer(s.control.Data(ctx))
		})
	register(s, route{id: "get-data-history", method: http.MethodGet, path: dataPath + "/history", summary: "List a kind's versions"},
		func(ctx context.Context, in *OfKind) (*reply[wire.DataHistory], error) {
			return answer(s.control.DataHistory(ctx, in.Kind))
		})
	register(s, route{id: "get-data-version", method: http.MethodGet, path: dataVersionPath, summary: "Read a version's progress, or wait until it no longer rolls"},
		func(ctx context.Context, in *dataVersionInput) (*reply[wire.DataVersion], error) {
			wait, err := in.duration()
			if err != nil {
				return nil, err
			}
			return answer(s.control.DataVersion(ctx, in.Kind, in.Version, wait))
		})
	registerDataChange(s, "confirm", "Let the version that is held set out", s.control.ConfirmData)
	registerDataChange(s, "rollback", "Return to an earlier version, through the stages", s.control.RollBackData)
	s.dataFileRoutes()
}

func registerDataChange[T any](s *server, verb, summary string, change func(context.Context, wire.DataKind, T) (wire.DataVersion, error)) {
	register(s, route{
		id: verb + "-data", method: http.MethodPost, path: dataPath + "/" + verb, summary: summary,
		body: reflect.TypeFor[T](), maxBody: maxDataRequest, optionalBody: true,
	}, func(ctx context.Context, in *dataRequestInput) (*reply[wire.DataVersion], error) {
		var request T
		if len(in.RawBody) > 0 {
			if err := decodeMessage(in.RawBody, &request, true); err != nil {
				return nil, err
			}
		}
		return answer(change(ctx, in.Kind, request))
	})
}

// dataFileRoutes adds the routes that stream, which huma describes but does not serve.
func (s *server) dataFileRoutes() {
	spec, file := s.api.OpenAPI(), map[string]*huma.MediaType{wire.DataType: {}}
	inPath := func(name, kind string) *huma.Param {
		return &huma.Param{Name: name, In: "path", Required: true, Schema: &huma.Schema{Type: kind}}
	}
	add := func(operation *huma.Operation, serve func(*transfer, *http.Request) error) {
		if operation.Responses == nil {
			operation.Responses = map[string]*huma.Response{"200": {Description: "The file, as it was put", Content: file}}
		}
		spec.AddOperation(operation)
		s.mux.HandleFunc(operation.Method+" "+operation.Path, func(w http.ResponseWriter, r *http.Request) {
			t := &transfer{ResponseWriter: w, deadlines: http.NewResponseController(w), body: r.Body, what: "file"}
			if err := serve(t, r); err != nil && t.begun {
				panic(http.ErrAbortHandler) // The client must not take what it has for the whole.
			} else if err != nil {
				w.Header().Del("Content-Length")
				s.explain(err).write(t)
			}
		})
	}
	add(&huma.Operation{
		OperationID: "put-data", Method: http.MethodPut, Path: dataPath, Summary: "Submit a file of platform data",
		Parameters: []*huma.Param{
			inPath("kind", huma.TypeString),
			{Name: "confirm", In: "query", Schema: &huma.Schema{Type: huma.TypeBoolean}, Description: "Do not hold a file that is empty, or unlike the last"},
		},
		RequestBody: &huma.RequestBody{Content: file},
		Responses: map[string]*huma.Response{"200": {Description: "The version, which may be held", Content: map[string]*huma.MediaType{
			jsonType: {Schema: spec.Components.Schemas.Schema(reflect.TypeFor[wire.DataVersion](), true, "")},
		}}},
	}, s.servePutData)
	add(&huma.Operation{
		OperationID: "get-data-file", Method: http.MethodGet, Path: dataVersionPath + "/file", Summary: "Read a version's file",
		Parameters: []*huma.Param{inPath("kind", huma.TypeString), inPath("version", huma.TypeInteger)},
	}, func(t *transfer, r *http.Request) error {
		number, _ := strconv.ParseUint(r.PathValue("version"), 10, 64) // No version is 0.
		v, err := s.control.DataVersion(r.Context(), wire.DataKind(r.PathValue("kind")), number, 0)
		if err != nil {
			return err
		} else if v.SHA256 == "" {
			return newProblem(http.StatusNotFound, "that version has no file: it stands for "+v.Summary)
		}
		return s.sendDataFile(t, r, v.SHA256)
	})
	add(&huma.Operation{
		OperationID: "get-feed-data", Method: http.MethodGet, Path: feedPath + "/data/{sha256}", Summary: "Read a file of platform data (nodes only)",
		Parameters: []*huma.Param{inPath("sha256", huma.TypeString)},
	}, func(t *transfer, r *http.Request) error { return s.sendDataFile(t, r, r.PathValue("sha256")) })
}

func (s *server) servePutData(t *transfer, r *http.Request) error {
	if r.ContentLength > wire.MaxDataBytes {
		return newProblem(http.StatusRequestEntityTooLarge, wire.ErrDataTooLarge.Error())
	}
	confirm, _ := strconv.ParseBool(r.URL.Query().Get("confirm")) // Nothing else confirms.
	v, err := s.control.PutData(r.Context(), control.DataUpload{Kind: wire.DataKind(r.PathValue("kind")), File: t, Size: r.ContentLength, Confirm: confirm})
	if err != nil {
		return err
	}
	t.Header().Set("Content-Type", jsonType)
	return json.NewEncoder(t).Encode(v)
}

func (s *server) sendDataFile(t *transfer, r *http.Request, sha256 string) error {
	ref, err := s.control.DataWithDigest(r.Context(), sha256)
	if err != nil {
		return err
	}
	t.Header().Set("Content-Type", wire.DataType)
	t.Header().Set("Content-Length", strconv.FormatInt(ref.Size, 10))
	return s.control.CopyDataFile(r.Context(), ref, t)
}
