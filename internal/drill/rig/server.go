package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Edge is where a proxy takes clients.
type Edge struct{ HTTP, HTTPS string }

// Server is a fleet's control, or one of its nodes. Its questions to the API are
// safe for concurrent use.
type Server struct {
	*Process
	Edge
	Name, Admin string
	// IP is the address of its Edge.
	IP netip.Addr

	fleet *Fleet
	data  string
	argv  []string
	ready func(context.Context) error
	// runs are those in the first logRead bytes of the access log.
	runs    Runs
	logRead int64
}

// api never uses a proxy.
var api = &http.Client{Transport: &http.Transport{IdleConnTimeout: time.Second}, Timeout: Patience}

// Start returns once the server is ready. It starts one again that has been killed.
func (s *Server) Start(ctx context.Context) error {
	log, err := os.OpenFile(s.data+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := command(s.argv...)
	cmd.Env = append(cmd.Env, "BULKHEAD_TOKEN="+s.fleet.token)
	cmd.Stdout, cmd.Stderr = log, log
	if s.Process, err = s.fleet.Yard.start(cmd); err != nil {
		return err
	}
	ended := false
	err = Await(ctx, Patience, func() error {
		select {
		case <-s.Exited:
			ended = true
			return nil
		default:
			return s.ready(ctx)
		}
	})
	if ended {
		err = errors.New("it ended")
	}
	if err != nil {
		lines := bytes.Split(bytes.TrimSpace(s.Log()), []byte("\n"))
		return fmt.Errorf("%s did not start (%w); its last words were: %s", s.Name, err, lines[len(lines)-1])
	}
	return nil
}

// Log returns all that the server has written.
func (s *Server) Log() []byte {
	text, _ := os.ReadFile(s.data + ".log") // it only explains another failure
	return text
}

func (s *Server) get(ctx context.Context, path string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.Admin+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.fleet.token)
	response, err := api.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s with %s", s.Name, path, response.Status)
	}
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

// Processes lists a node's processes.
func (s *Server) Processes(ctx context.Context) ([]wire.Process, error) {
	var node wire.Node
	err := s.get(ctx, "/v1/node", &node)
	return node.Processes, err
}

// Sandboxes returns the process IDs of a node's sandboxes.
func (s *Server) Sandboxes(ctx context.Context) (pids []int, err error) {
	processes, err := s.Processes(ctx)
	for _, p := range processes {
		if p.Role == "sandbox" && p.PID > 0 {
			pids = append(pids, p.PID)
		}
	}
	return pids, err
}

// Where returns a tenant's placement, which has this node's layer at least.
func (s *Server) Where(ctx context.Context, tenant string) (place wire.Placement, err error) {
	if err = s.get(ctx, "/v1/where/"+Host(tenant), &place); err == nil && len(place.Layers) == 0 {
		err = fmt.Errorf("%s gives %s no shard", s.Name, tenant)
	}
	return place, err
}

// Incidents returns every page of the server's incidents.
func (s *Server) Incidents(ctx context.Context) (all []wire.Incident, err error) {
	for query := (url.Values{"limit": {strconv.Itoa(wire.MaxPageItems)}}); ; {
		var page struct {
			Items []wire.Incident `json:"items"`
			Next  string          `json:"next"`
		}
		if err := s.get(ctx, "/v1/incidents?"+query.Encode(), &page); err != nil {
			return nil, err
		}
		if all = append(all, page.Items...); page.Next == "" {
			return all, nil
		}
		query.Set("after", page.Next)
	}
}

// Blames reports whether an incident holds its tenant to be at fault. Load is no offence.
func Blames(incident wire.Incident) bool {
	return incident.Tenant != "" && incident.Kind != wire.HeavyLoad
}

// AwaitQuarantine returns when the node was first seen to hold a tenant in quarantine.
func (s *Server) AwaitQuarantine(ctx context.Context, tenant string) (time.Time, error) {
	err := Await(ctx, Patience, func() error {
		place, err := s.Where(ctx, tenant)
		if err == nil && !place.Quarantined {
			err = fmt.Errorf("%s has not quarantined %s", s.Name, tenant)
		}
		return err
	})
	return time.Now(), err
}

func (s *Server) whole(ctx context.Context) error {
	processes, err := s.Processes(ctx)
	for _, p := range processes {
		if p.State != "running" && p.Role != "taster" && p.Role != "cell" && p.Role != "sandbox" {
			return fmt.Errorf("%s %d of %s is %s", p.Role, p.Index, s.Name, p.State)
		}
	}
	return err
}

func (s *Server) countsOn(ctx context.Context, node *Server) error {
	var nodes wire.NodeList
	if err := s.get(ctx, "/v1/nodes", &nodes); err != nil {
		return err
	}
	if !slices.ContainsFunc(nodes.Items, func(n wire.NodeStatus) bool { return n.Name == node.Name && n.State == wire.NodeLive }) {
		return fmt.Errorf("control does not have %s as live", node.Name)
	}
	return nil
}
