package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// hiccup is how long a change may take on a single stage, or be held, without a word.
	hiccup = time.Second
	// reasonsSaid bounds the lines about what holds rollouts up.
	reasonsSaid = 10
)

var stageOrder = []wire.StageState{wire.StagePending, wire.StagePreparing, wire.StageCommitting, wire.StageBaking, wire.StagePassed}

func stageRank(state wire.StageState) int { return slices.Index(stageOrder, state) }

// stageProgress shows how far some rollouts have come: on a terminal as one line that
// rewrites itself, and otherwise as a line for each state that a stage reaches.
type stageProgress struct {
	con   *console
	line  *progress
	began time.Time
	total int
	// stages is the latest view, and reached the furthest state written for each.
	stages  []wire.StageProgress
	reached map[int]wire.StageState
	// reason has held a rollout since reasonSince.
	reason      string
	reasonSince time.Time
	said        []string
}

func newStageProgress(con *console, total int) *stageProgress {
	return &stageProgress{con: con, line: con.progress(), began: time.Now(), total: total, reached: map[int]wire.StageState{}}
}

func (p *stageProgress) say(text string) {
	p.line.clear()
	p.con.warnf("%s", text)
}

// update takes the rollouts that are still rolling, and how many have ended.
func (p *stageProgress) update(rolling []wire.Rollout, ended int) {
	if len(rolling) == 0 {
		return
	}
	p.stages = mergeStages(rolling)
	tally := when(p.total > 1, fmt.Sprintf("%s of %s to go; ", humanize.Comma(int64(p.total-ended)), count(p.total, "change")))
	if p.line.terminal != nil {
		p.line.note(p.fit(tally + describeStages(p.stages)))
	} else if len(p.stages) > 1 || time.Since(p.began) > hiccup {
		for _, stage := range p.stages {
			p.reach(stage)
		}
	}
	reason := ""
	if i := slices.IndexFunc(rolling, func(r wire.Rollout) bool { return r.Reason != "" }); i >= 0 {
		reason = fmt.Sprintf("%s %s is waiting: %s", rolling[i].Kind, rolling[i].Name, rolling[i].Reason)
	}
	if reason != p.reason {
		p.reason, p.reasonSince = reason, time.Now()
	} else if reason != "" && time.Since(p.reasonSince) > hiccup && len(p.said) < reasonsSaid && !slices.Contains(p.said, reason) {
		p.said = append(p.said, reason)
		p.say(reason)
	}
}

// tenants returns how many tenants the rollouts of the latest view are for.
func (p *stageProgress) tenants() int {
	if len(p.stages) == 0 {
		return 0
	}
	return p.stages[0].Tenants
}

func (p *stageProgress) reach(stage wire.StageProgress) {
	if stageRank(stage.State) > max(0, stageRank(p.reached[stage.Stage])) {
		p.reached[stage.Stage] = stage.State
		p.say(describeStage(stage))
	}
}

// finish completes the lines, once every rollout is live.
func (p *stageProgress) finish() {
	for i := 0; i < len(p.stages) && len(p.reached) > 0; i++ {
		stage := p.stages[i]
		stage.State = wire.StagePassed
		p.reach(stage)
	}
}

// fit cuts a line to the terminal's width: one that wraps cannot be rewritten.
func (p *stageProgress) fit(line string) string {
	if file, ok := p.line.terminal.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 1 {
			return line[:min(len(line), width-1)]
		}
	}
	return line
}

// mergeStages gives each stage the state of the rollout that has come least far in it.
func mergeStages(rollouts []wire.Rollout) (merged []wire.StageProgress) {
	for _, rollout := range rollouts {
		for i, stage := range rollout.Stages {
			if i == len(merged) {
				merged = append(merged, stage)
				continue
			}
			m := &merged[i]
			m.Tenants, m.Serving = m.Tenants+stage.Tenants, m.Serving+stage.Serving
			if stageRank(stage.State) < stageRank(m.State) {
				m.State = stage.State
			}
			if stage.Until.After(m.Until) {
				m.Until = stage.Until
			}
		}
	}
	for i := range merged {
		if merged[i].State == wire.StagePending && merged[i].Serving > 0 {
			merged[i].State = wire.StagePreparing
		}
	}
	return merged
}

// describeStage reads "stage 0: baking, 7s left (2 of 2 nodes)".
func describeStage(s wire.StageProgress) string {
	left := time.Until(s.Until)
	return fmt.Sprintf("stage %d: %s%s (%d of %s%s)", s.Stage, s.State,
		when(s.State == wire.StageBaking && left > 0, fmt.Sprintf(", %v left", (left+time.Second-1).Truncate(time.Second))),
		s.LiveNodes, count(s.Nodes, "node"),
		when(s.Tenants > 1 && s.State != wire.StagePassed, fmt.Sprintf(", %s of %s", humanize.Comma(int64(s.Serving)), count(s.Tenants, "tenant"))))
}

// describeStages puts all stages on one line, and is brief about those where nothing happens.
func describeStages(stages []wire.StageProgress) string {
	parts := make([]string, len(stages))
	for i, s := range stages {
		if parts[i] = describeStage(s); s.LiveNodes > 0 && (s.State == wire.StagePending || s.State == wire.StagePassed) {
			parts[i] = fmt.Sprintf("stage %d: %s", s.Stage, s.State)
		}
	}
	return strings.Join(parts, "; ")
}
