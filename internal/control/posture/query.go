package posture

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	defaultLimit   = 10
	defaultMaxLoad = 80
	maxIgnores     = 1000
)

// QueryError is a parameter that is wrong.
type QueryError struct{ Parameter, Message string }

func (e *QueryError) Error() string { return e.Parameter + ": " + e.Message }

func wrong(parameter, format string, args ...any) error {
	return &QueryError{parameter, fmt.Sprintf(format, args...)}
}

// settings are a query that has been read.
type settings struct {
	goal           goal
	tenant, only   string
	limit, maxLoad int
	fleetOnly      bool
	// ignores holds ID or ID:SUBJECT, and whether it has matched.
	ignores map[string]bool

	backupAge, drillAge, drainAge, certificateEnd time.Duration
}

func readQuery(q wire.PostureQuery) (s settings, err error) {
	s = settings{
		goal:   goal(slices.Index(goalNames[:], strings.ToLower(cmp.Or(q.Goal, goalZone.String())))),
		tenant: q.Tenant, only: strings.ToLower(q.Check), limit: cmp.Or(q.Limit, defaultLimit), maxLoad: cmp.Or(q.MaxLoad, defaultMaxLoad),
		fleetOnly: q.FleetOnly,
	}
	switch {
	case s.goal < 0:
		return s, wrong("goal", "there is no goal %s; %s", tenant.Quote(q.Goal), suggest(q.Goal, goalNames[:]))
	case s.limit < 1 || s.limit > wire.MaxPageItems:
		return s, wrong("limit", "it cannot be %d; use 1 to %d", s.limit, wire.MaxPageItems)
	case s.maxLoad < 1 || s.maxLoad > 100:
		return s, wrong("max_load", "it cannot be %d; use a percentage from 1 to 100", s.maxLoad)
	case q.FleetOnly && (q.Tenant != "" || q.Check != ""):
		return s, wrong("fleet_only", "it chooses the checks of the fleet; name no tenant and no check, and use an operator's or a read-only token")
	case q.After != "" && q.Check == "":
		return s, wrong("after", "it continues one check's findings; name that check too")
	case q.After != "" && !isPlace(q.After):
		return s, wrong("after", "this is no place among the findings; give the check's next from the previous page")
	}
	for _, span := range []struct {
		parameter, text string
		into            *time.Duration
	}{
		{"backup_age", cmp.Or(q.BackupAge, "2d"), &s.backupAge},
		{"drill_age", cmp.Or(q.DrillAge, "30d"), &s.drillAge},
		{"drain_age", cmp.Or(q.DrainAge, "1d"), &s.drainAge},
		{"certificate_end", cmp.Or(q.CertificateEnd, "21d"), &s.certificateEnd},
	} {
		if *span.into = parseSpan(span.text); *span.into <= 0 {
			return s, wrong(span.parameter, "%s is not a length of time above zero; write one such as 36h or 30d", tenant.Quote(span.text))
		}
	}
	return s, cmp.Or(s.checkOnly(), s.readIgnores(q.Ignore))
}

// parseSpan reads a duration or a number of days. It returns zero for other text.
func parseSpan(text string) time.Duration {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, _ := strconv.ParseUint(number, 10, 16) // Too many gives the most, 179 years.
		return time.Duration(days) * day
	}
	d, _ := time.ParseDuration(text)
	return d
}

// checkOnly refuses to run a single check that would not run among the rest.
func (s *settings) checkOnly() error {
	if s.only == "" {
		return nil
	}
	c, err := lookUp("check", s.only)
	switch {
	case err != nil || s.runs(c):
		return err
	case c.least > s.goal:
		return wrong("check", "the goal %s does not need %s; ask for the goal %s", s.goal, c.id, c.least)
	}
	return wrong("check", "%s is about the fleet, and one tenant is being checked; name none, with an operator's or a read-only token", c.id)
}

func (s *settings) runs(c check) bool {
	return c.least <= s.goal && (s.only == "" || s.only == c.id) && (s.tenant == "" || c.source != FromFleet) &&
		(!s.fleetOnly || c.source == FromFleet)
}

func (s *settings) readIgnores(list []string) error {
	if len(list) > maxIgnores {
		return wrong("ignore", "there are %d, and the limit is %d; ignore a template, or a whole check", len(list), maxIgnores)
	}
	s.ignores = map[string]bool{}
	for _, text := range list {
		if text = strings.ToLower(strings.TrimSpace(text)); text == "" {
			continue
		}
		id, subject, narrow := strings.Cut(text, ":")
		if _, err := lookUp("ignore", id); err != nil {
			return err
		}
		if narrow && subject == "" {
			return wrong("ignore", "%s has no subject; write one after the colon, or leave the colon out", tenant.Quote(text))
		}
		s.ignores[text] = false
	}
	return nil
}

// ignored reports whether a finding with these subjects is an accepted risk. A subject
// may be named without its kind.
func (s *settings) ignored(id string, subjects []string) (found bool) {
	if len(s.ignores) == 0 {
		return false
	}
	try := func(text string) {
		if _, listed := s.ignores[text]; listed {
			s.ignores[text], found = true, true
		}
	}
	try(id)
	for _, subject := range subjects {
		subject = strings.ToLower(subject)
		try(id + ":" + subject)
		if _, name, ok := strings.Cut(subject, "/"); ok {
			try(id + ":" + name)
		}
	}
	return found
}

func lookUp(parameter, id string) (check, error) {
	var ids []string
	for _, c := range catalogue {
		if c.id == id {
			return c, nil
		}
		ids = append(ids, c.id)
	}
	return check{}, wrong(parameter, "there is no check %s; %s", tenant.Quote(id), suggest(id, ids))
}

// suggest returns the fix for a word that is none of names: a misspelling, or a part of one.
func suggest(word string, names []string) string {
	guess := tenant.Closest(word, names)
	holders := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains(name, strings.TrimSuffix(word, "s")) })
	if guess == "" && len(holders) == 1 {
		guess = holders[0]
	}
	if guess != "" {
		return "did you mean " + tenant.Quote(guess) + "?"
	}
	return "use one of " + strings.Join(names, ", ")
}
