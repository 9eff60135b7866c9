package cli

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// fetchStandby returns nil for a tenant that the standby fleet has nothing to do with, and
// from a control of a release that has none.
func fetchStandby(ctx context.Context, client *wire.Client, name string) (*wire.StandbyList, error) {
	list, err := client.Standby(ctx, name)
	if wire.IsStatus(err, http.StatusNotFound) || wire.IsStatus(err, http.StatusForbidden) || err == nil && !list.Critical && len(list.Items) == 0 {
		return nil, nil
	}
	return list, err
}

// withStandbyRemains tells a deleted tenant that standby nodes still serve from one that is not known.
func withStandbyRemains(ctx context.Context, client *wire.Client, name string, err error) error {
	if !wire.IsStatus(err, http.StatusNotFound) {
		return err
	}
	if list, _ := fetchStandby(ctx, client, name); list != nil {
		for _, s := range slices.Backward(list.Items) {
			if s.Version != 0 {
				return fmt.Errorf("tenant %q is deleted, but standby (%s) %s", name, shortDuration(s.Delay), joinPresent("; ", describeAged(s, false), describeNext(s)))
			}
		}
	}
	return err
}

func printStandby(con *console, list *wire.StandbyList) {
	if list == nil {
		return
	}
	if len(list.Items) == 0 {
		con.printf("It is critical, but the fleet has no standby node; start one with `bulkhead node --standby`.")
	}
	for _, s := range list.Items {
		con.printf("Standby (%s) %s.", shortDuration(s.Delay), joinPresent("; ", describeAged(s, list.Critical), describeNext(s)))
		for _, problem := range s.Problems {
			con.printf("  %s", problem)
		}
	}
}

func describeAged(s wire.StandbyStatus, critical bool) string {
	switch {
	case s.Version == 0:
		return "serves no version"
	case !s.Applied:
		return fmt.Sprintf("is to serve version %d, which not all its nodes have taken", s.Version)
	}
	return fmt.Sprintf("serves version %d%s", s.Version, when(critical && !s.Whole, ", which lacks some of the tenant's hosts"))
}

func describeNext(s wire.StandbyStatus) string {
	what := fmt.Sprintf("version %d", s.NextVersion)
	switch {
	case s.NextDue.IsZero():
		return ""
	case s.Removing:
		what = "its removal"
	case s.NextVersion == s.Version:
		what = "a change of its template"
	}
	return fmt.Sprintf("%s is due at %s (%s)", what, s.NextDue.Format(time.RFC3339), humanize.Time(s.NextDue))
}
