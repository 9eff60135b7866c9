package cli

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// One request waits for waitStep, so that progress can be shown, or for bulkWaitStep
	// if it is about more than fewRollouts tenants, which control must count each time. It
	// returns at once when they have ended.
	waitStep     = 200 * time.Millisecond
	bulkWaitStep = time.Second
	fewRollouts  = 100
	// answerGrace is how long past the timeout an answer may come.
	answerGrace = 15 * time.Second
)

type waitFlags struct {
	Timeout time.Duration `default:"5m" placeholder:"DURATION" help:"How long to wait until changes are live (default ${default}). They go on rolling out afterwards."`
}

// vigil is one wait for some rollouts.
type vigil struct {
	client   *wire.Client
	deadline time.Time
	shown    *stageProgress
	// notLive holds, by ID, the rollouts that were rolling or had failed when last seen.
	notLive map[string]wire.Rollout
}

// await sets the state of each submission that has a rollout. Those that outlast
// the timeout are left rolling. Until then it outwaits a control that does not answer.
func (w *waitFlags) await(con *console, client *wire.Client, all []*submission) error {
	var ids []string
	for _, one := range all {
		if one.Rollout != "" {
			ids = append(ids, one.Rollout)
		}
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	v := &vigil{client: client, deadline: time.Now().Add(w.Timeout), shown: newStageProgress(con, len(ids)), notLive: map[string]wire.Rollout{}}
	defer v.shown.line.clear()
	ctx, cancel := context.WithDeadline(context.Background(), v.deadline.Add(answerGrace))
	defer cancel()
	if err := v.follow(ctx, ids); err != nil {
		return err
	}
	for _, one := range all {
		if rollout, listed := v.notLive[one.Rollout]; listed {
			one.State, one.Reason = rollout.State, rollout.Reason
		} else if one.Rollout != "" {
			one.State = wire.Live
		}
		if one.Kind == wire.KindTemplate && one.Outcome == wire.Updated && one.State == wire.Live {
			if err := v.noteLeftBehind(ctx, one); err != nil {
				return err
			}
		}
	}
	if len(v.notLive) == 0 {
		v.shown.finish()
	}
	return nil
}

func (v *vigil) follow(ctx context.Context, ids []string) (err error) {
	done, looks := 0, 0
	for rolling := range slices.Chunk(ids, wire.MaxWaitRollouts) {
		for last := false; len(rolling) > 0 && !last; looks++ {
			step, left := waitStep, time.Until(v.deadline)
			if len(rolling) > fewRollouts || v.shown.tenants() > fewRollouts {
				step = bulkWaitStep
			}
			last = left <= step
			still, err := v.look(ctx, rolling, min(max(left, 0), step))
			if err != nil {
				return err
			}
			done, rolling = done+len(rolling)-len(still), nil
			for _, rollout := range still {
				rolling = append(rolling, rollout.ID)
			}
			v.shown.update(still, done)
		}
	}
	if looks < 2 || len(ids) < 2 {
		return nil
	}
	// One that was live early may have been rolled back while the others were waited for.
	for some := range slices.Chunk(ids, wire.MaxWaitRollouts) {
		if _, err = v.look(ctx, some, 0); err != nil {
			break
		}
	}
	return err
}

// look brings notLive up to date for some rollouts, and returns those that are rolling.
func (v *vigil) look(ctx context.Context, ids []string, wait time.Duration) (rolling []wire.Rollout, err error) {
	var response *wire.WaitResponse
	err = v.persist(func() (err error) {
		response, err = v.client.Wait(ctx, ids, wait)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		delete(v.notLive, id)
	}
	for _, rollout := range response.Rollouts {
		if v.notLive[rollout.ID] = rollout; rollout.State == wire.Rolling {
			rolling = append(rolling, rollout)
		}
	}
	return rolling, nil
}

func (v *vigil) noteLeftBehind(ctx context.Context, template *submission) error {
	return v.persist(func() error {
		rollout, err := v.client.Rollout(ctx, template.Rollout)
		if err == nil {
			template.LeftBehind, template.Failures = rollout.LeftBehind, rollout.Failures
		}
		return err
	})
}

// persist repeats a call until it works, control refuses it, or the deadline has passed.
func (v *vigil) persist(call func() error) error {
	for warned := false; ; warned = true {
		err := call()
		problem, answered := errors.AsType[*wire.Problem](err)
		if err == nil || answered && problem.Status < http.StatusInternalServerError || time.Now().After(v.deadline) {
			return err
		}
		if !warned {
			v.shown.say("the change is stored, and control does not answer; trying again until the timeout: " + err.Error())
		}
		time.Sleep(waitStep)
	}
}

func (s *submission) failed() bool {
	return s.Outcome == wire.Refused || s.State != "" && s.State != wire.Live || s.LeftBehind > 0
}

// print writes a line for a change that was made, or for one that is not live.
func (s *submission) print(con *console) {
	switch {
	case s.State == wire.Rolling:
		con.warnf("%s %s: accepted, but not live within the timeout%s; it is still rolling out, and `bulkhead status` shows how far it is",
			s.Kind, s.Name, when(s.Reason != "", " ("+s.Reason+")"))
	case s.State != "" && s.State != wire.Live:
		con.warnf("%s %s: version %d was %s: %s", s.Kind, s.Name, s.Version, spoken(s.State), s.Reason)
	case s.LeftBehind > 0:
		con.warnf("%s %s: version %d is live, but failed for %s, left with the earlier version", s.Kind, s.Name, s.Version, count(s.LeftBehind, "tenant"))
		for _, failure := range s.Failures {
			con.warnf("tenant %s: %s", failure.Name, failure.Reason)
		}
	case s.Outcome == wire.Deleted:
		con.printf("%s %s: deleted", s.Kind, s.Name)
	case s.Outcome != wire.Created && s.Outcome != wire.Updated:
	case s.To != 0:
		con.printf("%s %s: back to version %d, live as version %d", s.Kind, s.Name, s.To, s.Version)
	case s.State == wire.Live:
		con.printf("%s %s: %s, version %d is live", s.Kind, s.Name, s.Outcome, s.Version)
	default:
		con.printf("%s %s: %s as version %d", s.Kind, s.Name, s.Outcome, s.Version)
	}
}

func spoken(state wire.RolloutState) string { return strings.ReplaceAll(string(state), "_", " ") }
