package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// DataType is the media type of a file of platform data. Control takes one under any.
const DataType = "application/vnd.bulkhead.data"

// Control keeps the newest DataVersionsKept versions of a kind, and the files of the newest
// DataFilesKept. It also keeps whatever is live, is under way, or may be returned to.
const (
	DataVersionsKept = 100
	DataFilesKept    = 5
)

// The states that a version of platform data has besides those of a rollout.
const (
	// Unconfirmed waits for the operator, because it is empty or unlike the last.
	Unconfirmed RolloutState = "held"
	// Replaced gave way to a newer version once it was live. One that did so earlier is Overtaken.
	Replaced RolloutState = "replaced"
)

// BadData is the kind of incident for a version of platform data that a node has failed.
const BadData IncidentKind = "bad_data"

// ErrDataTooLarge refuses a file of more than MaxDataBytes.
var ErrDataTooLarge = fmt.Errorf("it is larger than %d MiB, the limit for platform data; put a smaller edition", MaxDataBytes>>20)

// NoDataFile says what nodes serve of a kind when they have no file for it.
func NoDataFile(kind DataKind) string {
	if kind == Bots || kind == Rules {
		return "the built-in " + string(kind)
	}
	return "no " + string(kind) + " data"
}

// DataVersion is one version of a kind: GET /v1/data/{kind}/versions/{version}.
type DataVersion struct {
	Kind DataKind `json:"kind"`
	DataRef
	// Entries counts its networks, addresses, bots or rules, and Summary says in a line what it is.
	Entries int       `json:"entries"`
	Summary string    `json:"summary"`
	Created time.Time `json:"created"`
	Actor   string    `json:"actor"`
	// Note says where it came from, unless it was put.
	Note  string       `json:"note,omitempty"`
	State RolloutState `json:"state"`
	// Reason is why it is held, failed or gave way or, while it rolls, what holds it up.
	Reason string `json:"reason,omitempty"`
	// Stages shows its progress while it rolls. They count no tenants.
	Stages []StageProgress `json:"stages,omitempty"`
	// Watched says that it is live and has yet to soak, so that it can still be rolled back.
	Watched bool `json:"watched,omitempty"`
	// Lacking lists, while it is live, the nodes that do not serve it.
	Lacking []DataLack `json:"lacking,omitempty"`
	// Unchanged says, in the answer to a change, that this version was there already.
	Unchanged bool `json:"unchanged,omitempty"`
}

// DataLack is why a node does not serve a live version.
type DataLack struct {
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

// DataStatus is where a kind stands.
type DataStatus struct {
	Kind DataKind `json:"kind"`
	// Live is nil until a version has become live.
	Live *DataVersion `json:"live,omitempty"`
	// Newer holds those that roll or are held, and the newest version if it has failed.
	Newer []DataVersion `json:"newer,omitempty"`
}

// DataList is GET /v1/data.
type DataList struct {
	Items []DataStatus `json:"items"`
}

// DataHistory is GET /v1/data/{kind}/history, newest first.
type DataHistory struct {
	Items []DataVersion `json:"items"`
}

// DataConfirmation is the body of POST /v1/data/{kind}/confirm.
type DataConfirmation struct {
	// Version, unless it is 0, must be the one that is held.
	Version uint64 `json:"version,omitempty"`
}

// DataRollback is the body of POST /v1/data/{kind}/rollback.
type DataRollback struct {
	// To is a version that has been live, or 0 for no file. The default is the one before the
	// live version, or the live one while another rolls.
	To *uint64 `json:"to,omitempty"`
}

func dataPath(kind DataKind) string { return "/v1/data/" + url.PathEscape(string(kind)) }

func dataVersionPath(kind DataKind, version uint64) string {
	return fmt.Sprintf("%s/versions/%d", dataPath(kind), version)
}

// PutData submits a file. With confirm, it is not held. The error for a bad line is a *LineError.
func (c *Client) PutData(ctx context.Context, kind DataKind, content []byte, confirm bool) (*DataVersion, error) {
	version := new(DataVersion)
	what := call{method: http.MethodPut, path: dataPath(kind), query: url.Values{"confirm": {strconv.FormatBool(confirm)}}}
	return version, c.transfer(ctx, what, func(request *http.Request) error {
		request.Header.Set("Content-Type", DataType)
		if len(content) > 0 {
			request.Body, request.GetBody, request.ContentLength = io.NopCloser(bytes.NewReader(content)), nil, int64(len(content))
		}
		return nil
	}, func(there *Client, response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return atLine(there.refusal(response))
		}
		if err := json.NewDecoder(response.Body).Decode(version); err != nil {
			return there.unreachable(err)
		}
		return nil
	})
}

// Data returns where each kind stands.
func (c *Client) Data(ctx context.Context) (*DataList, error) {
	return fetch[DataList](ctx, c, call{method: http.MethodGet, path: "/v1/data"})
}

// DataHistory returns a kind's versions.
func (c *Client) DataHistory(ctx context.Context, kind DataKind) (*DataHistory, error) {
	return fetch[DataHistory](ctx, c, call{method: http.MethodGet, path: dataPath(kind) + "/history"})
}

// DataVersion returns a version once it no longer rolls, or wait has passed.
func (c *Client) DataVersion(ctx context.Context, kind DataKind, version uint64, wait time.Duration) (*DataVersion, error) {
	return fetch[DataVersion](ctx, c, call{method: http.MethodGet, path: dataVersionPath(kind, version), query: url.Values{"wait": {wait.String()}}, hold: wait})
}

// DataFile copies a version's file to w, as it was put.
func (c *Client) DataFile(ctx context.Context, kind DataKind, version uint64, w io.Writer) error {
	return c.download(ctx, call{method: http.MethodGet, path: dataVersionPath(kind, version) + "/file"}, w)
}

// ConfirmData lets the version that is held set out.
func (c *Client) ConfirmData(ctx context.Context, kind DataKind, request DataConfirmation) (*DataVersion, error) {
	return fetch[DataVersion](ctx, c, call{method: http.MethodPost, path: dataPath(kind) + "/confirm", body: request})
}

// RollBackData sends an earlier version's file through the stages, as a new version.
func (c *Client) RollBackData(ctx context.Context, kind DataKind, request DataRollback) (*DataVersion, error) {
	return fetch[DataVersion](ctx, c, call{method: http.MethodPost, path: dataPath(kind) + "/rollback", body: request})
}
