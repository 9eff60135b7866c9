package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"
)

const (
	// BackupType is the media type of GET /v1/backup, and of the body of POST /v1/restore.
	BackupType = "application/vnd.bulkhead.backup"
	// MaxBackupBytes bounds the body of POST /v1/restore.
	MaxBackupBytes = 256 << 30
	// BackupKeyHeader gives POST /v1/restore the text of the backup's key file, where
	// that is not control's own.
	BackupKeyHeader = "Bulkhead-Backup-Key"
	// ConfirmAny is the confirm parameter of POST /v1/restore that allows any deletions.
	ConfirmAny = "yes"

	// transferPatience is how long a backup or restore outwaits a control that has gone silent.
	transferPatience = 30 * time.Second
)

// RestoreEvent is one line of the answer to POST /v1/restore. The last has either
// Restored or Problem.
type RestoreEvent struct {
	// Results are those of documents that were changed or refused.
	Results []Result `json:"results,omitempty"`
	// Done of the Total documents have been dealt with.
	Done     int       `json:"done,omitempty"`
	Total    int       `json:"total,omitempty"`
	Restored *Restored `json:"restored,omitempty"`
	Problem  *Problem  `json:"problem,omitempty"`
}

// RestoreMode is how a backup was restored.
type RestoreMode string

// The ways to restore.
const (
	// Loaded is into a store that had no documents, which took all of the backup.
	Loaded RestoreMode = "loaded"
	// Applied is into one that had some, which took the backup's documents as changes.
	Applied RestoreMode = "applied"
)

// Restored describes a restore that has ended.
type Restored struct {
	Mode RestoreMode `json:"mode"`
	// Created, Tenants and Templates describe the backup.
	Created   time.Time `json:"created"`
	Tenants   int       `json:"tenants"`
	Templates int       `json:"templates"`
	// Outcomes counts what became of the documents, where they were Applied.
	Outcomes map[Outcome]int `json:"outcomes,omitempty"`
	// FailedBefore is for Loaded. It holds the rollouts in Status.Failed that had failed in the backup already.
	FailedBefore []string `json:"failed_before,omitempty"`
}

// Surplus is the error of a restore that has changed nothing, since it would delete
// documents that the backup lacks. The API sends it with status 409, as the member
// "surplus" of the problem.
type Surplus struct {
	Tenants   int `json:"tenants"`
	Templates int `json:"templates"`
	// First names up to 100 of them.
	First []Ref `json:"first"`
	// Confirm, as the next request's confirm parameter, allows exactly these deletions.
	Confirm string `json:"confirm"`
}

func (s *Surplus) Error() string {
	return fmt.Sprintf("the backup lacks %d of the tenants and %d of the templates that are here, and nothing was changed; "+
		"to delete those, restore again with confirm=%s", s.Tenants, s.Templates, s.Confirm)
}

// SurplusProblem is a Problem that may have a Surplus.
type SurplusProblem struct {
	Problem
	Surplus *Surplus `json:"surplus,omitempty"`
}

// Listens reports whether any of the addresses takes a connection, whatever comes of it.
func (c *Client) Listens(ctx context.Context) bool {
	return slices.ContainsFunc(c.servers.list, func(s *server) bool {
		address, _ := url.Parse(s.base) // NewClient has parsed it.
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), address.Scheme)))
		return err == nil && conn.Close() == nil
	})
}

// reach returns a client for the first address that answers, or else for the last.
func (c *Client) reach(ctx context.Context) (*Client, *server) {
	list, there := c.servers.list, *c
	i := slices.IndexFunc(list[:len(list)-1], func(s *server) bool { return c.pulse(ctx, s) == nil })
	if i < 0 {
		i = len(list) - 1
	}
	c.servers.preferred.Store(int32(i))
	there.base = list[i].base
	return &there, list[i]
}

// transfer makes a call that takes as long as it takes, while control is alive.
func (c *Client) transfer(ctx context.Context, what call, adjust func(*http.Request) error, read func(*Client, *http.Response) error) error {
	there, s := c.reach(ctx)
	s.hear()
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			if err := there.awaitSilence(ctx, s); s.untilQuiet() < -transferPatience {
				abandon(err)
			}
		}
	}()
	request, err := there.prepare(ctx, what)
	if err == nil {
		err = adjust(request)
	}
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return there.unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	return read(there, response)
}

// Backup calls read with a backup as it arrives.
func (c *Client) Backup(ctx context.Context, read func(io.Reader) error) error {
	return c.transfer(ctx, call{method: http.MethodGet, path: "/v1/backup"}, func(request *http.Request) error {
		request.Header.Set("Accept", BackupType)
		return nil
	}, func(there *Client, response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return there.refusal(response)
		}
		return read(response.Body)
	})
}

// Restore sends a backup, and calls report as its documents are dealt with. key is the
// text of its key file, or "" for control's own. The error may be a *Surplus.
func (c *Client) Restore(ctx context.Context, backup io.Reader, key, confirm string, report func(RestoreEvent)) (restored *Restored, err error) {
	what := call{method: http.MethodPost, path: "/v1/restore", query: url.Values{"confirm": {confirm}}}
	err = c.transfer(ctx, what, func(request *http.Request) error {
		request.Body, request.GetBody, request.ContentLength = io.NopCloser(backup), nil, -1
		request.Header.Set("Content-Type", BackupType)
		if key == "" {
			return nil
		}
		if host := request.URL.Hostname(); request.URL.Scheme != "https" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			return errors.New("the key would cross the network in the clear; give --admin as https://, or leave out --key-file if it is control's own")
		}
		request.Header.Set(BackupKeyHeader, key)
		return nil
	}, func(there *Client, response *http.Response) error {
		restored, err = there.readRestore(response, report)
		return err
	})
	return restored, err
}

func (c *Client) readRestore(response *http.Response, report func(RestoreEvent)) (*Restored, error) {
	decoder := json.NewDecoder(response.Body)
	if response.StatusCode == http.StatusConflict {
		var conflict SurplusProblem
		if err := decoder.Decode(&conflict); err != nil {
			return nil, c.unreachable(err)
		}
		if conflict.Surplus != nil {
			return nil, conflict.Surplus
		}
		return nil, &conflict.Problem
	}
	if response.StatusCode != http.StatusOK {
		return nil, c.refusal(response)
	}
	for {
		var event RestoreEvent
		switch err := decoder.Decode(&event); {
		case err != nil:
			return nil, fmt.Errorf("the answer from %s broke off (%w), and the restore may be partly done; run it again", c.base, err)
		case event.Problem != nil:
			return nil, event.Problem
		case event.Restored != nil:
			return event.Restored, nil
		}
		report(event)
	}
}
