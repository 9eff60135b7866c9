package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// waitStep is how long one request waits, so that progress can be shown.
const waitStep = time.Second

type waitFlags struct {
	Timeout time.Duration `default:"5m" placeholder:"DURATION" help:"How long to wait until changes are live (default ${default}). They go on rolling out afterwards."`
}

// await sets the state of each submission that has a rollout. Those that outlast
// the timeout are left rolling.
func (w *waitFlags) await(con *console, client *wire.Client, all []*submission) error {
	var ids []string
	for _, one := range all {
		if one.Rollout != "" {
			ids = append(ids, one.Rollout)
		}
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	shown, deadline := con.progress(), time.Now().Add(w.Timeout)
	defer shown.clear()
	notLive, done := map[string]wire.Rollout{}, 0
	for rolling := range slices.Chunk(ids, wire.MaxWaitRollouts) {
		for last := false; len(rolling) > 0 && !last; {
			shown.show("Rolling out", done, len(ids))
			left := time.Until(deadline)
			last = left <= waitStep
			response, err := client.Wait(context.Background(), rolling, min(max(left, 0), waitStep))
			if err != nil {
				return err
			}
			done += len(rolling)
			rolling = noteRollouts(notLive, rolling, response.Rollouts)
			done -= len(rolling)
		}
	}
	for _, one := range all {
		if rollout, listed := notLive[one.Rollout]; listed {
			one.State, one.Reason = rollout.State, rollout.Reason
		} else if one.Rollout != "" {
			one.State = wire.Live
		}
	}
	return nil
}

// noteRollouts updates notLive with the answer about some rollouts, and returns
// those that are still rolling.
func noteRollouts(notLive map[string]wire.Rollout, asked []string, answer []wire.Rollout) (rolling []string) {
	for _, id := range asked {
		delete(notLive, id)
	}
	for _, rollout := range answer {
		if notLive[rollout.ID] = rollout; rollout.State == wire.Rolling {
			rolling = append(rolling, rollout.ID)
		}
	}
	return rolling
}

func (s *submission) failed() bool {
	return s.Outcome == wire.Refused || s.State != "" && s.State != wire.Live
}

// print writes a line for a change that was made, or for one that is not live.
func (s *submission) print(con *console) {
	switch {
	case s.State == wire.Rolling:
		con.warnf("%s %s: accepted, but not live within the timeout; it is still rolling out, and `bulkhead status` shows how far each node is", s.Kind, s.Name)
	case s.State != "" && s.State != wire.Live:
		con.warnf("%s %s: version %d was %s: %s", s.Kind, s.Name, s.Version, strings.ReplaceAll(string(s.State), "_", " "), s.Reason)
	case s.Outcome == wire.Deleted:
		con.printf("%s %s: deleted", s.Kind, s.Name)
	case s.Outcome != wire.Created && s.Outcome != wire.Updated:
	case s.State == wire.Live:
		con.printf("%s %s: %s, version %d is live", s.Kind, s.Name, s.Outcome, s.Version)
	default:
		con.printf("%s %s: %s as version %d", s.Kind, s.Name, s.Outcome, s.Version)
	}
}
