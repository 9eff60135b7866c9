package api

import (
	"context"
	"net/http"
	"reflect"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxSurveys is how many checks of all tenants may be under way or waiting.
const maxSurveys = 8

type drillInput struct{ RawBody []byte }

func (s *server) postureRoutes() {
	surveys := newQueue(maxSurveys)
	register(s, route{id: "get-posture", method: http.MethodGet, path: "/v1/posture", summary: "Check the fleet and its tenants against a goal of resilience"},
		func(ctx context.Context, query *wire.PostureQuery) (*reply[wire.Posture], error) {
			if query.Tenant == "" && ownTenant(ctx) == "" && !query.FleetOnly {
				leave, err := surveys.enter(ctx)
				if err != nil {
					return nil, err
				}
				defer leave()
			}
			return answer(s.control.Posture(ctx, *query))
		})
	register(s, route{id: "list-drills", method: http.MethodGet, path: "/v1/drills", summary: "List when each drill last passed and last failed"},
		func(ctx context.Context, _ *struct{}) (*reply[wire.DrillList], error) {
			return answer(s.control.Drills(ctx))
		})
	register(s, route{
		id: "record-drill", method: http.MethodPost, path: "/v1/drills", summary: "Record a drill that has just ended",
		body: reflect.TypeFor[wire.DrillResult](), maxBody: maxMessageBytes,
	}, func(ctx context.Context, in *drillInput) (*reply[wire.DrillList], error) {
		var result wire.DrillResult
		if err := decodeMessage(in.RawBody, &result, true); err != nil {
			return nil, err
		}
		return answer(s.control.RecordDrill(ctx, result))
	})
}

// queue lets one caller through at a time, and refuses those for whom it has no place.
type queue struct{ places, turn chan struct{} }

func newQueue(places int) queue { return queue{make(chan struct{}, places), make(chan struct{}, 1)} }

func (q queue) enter(ctx context.Context) (leave func(), err error) {
	select {
	case q.places <- struct{}{}:
	default:
		return nil, newProblem(http.StatusTooManyRequests, "too many checks of every tenant are waiting; try again shortly, or name one tenant")
	}
	select {
	case q.turn <- struct{}{}:
		return func() { <-q.turn; <-q.places }, nil
	case <-ctx.Done():
		<-q.places
		return nil, ctx.Err()
	}
}

// upkeepSeries are the times of the last backup and drill.
type upkeepSeries struct {
	control       *control.Service
	backup, drill *prometheus.Desc
}

func newUpkeepSeries(service *control.Service) *upkeepSeries {
	return &upkeepSeries{
		control: service,
		backup:  prometheus.NewDesc("bulkhead_control_last_backup_timestamp_seconds", "When the last whole backup began, or 0.", nil, nil),
		drill:   prometheus.NewDesc("bulkhead_control_last_drill_timestamp_seconds", "When a recorded drill last passed, or 0.", nil, nil),
	}
}

func (u *upkeepSeries) Describe(out chan<- *prometheus.Desc) {
	out <- u.backup
	out <- u.drill
}

func (u *upkeepSeries) Collect(out chan<- prometheus.Metric) {
	backup, drill, err := u.control.Upkeep(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(u.backup, err)
		return
	}
	for desc, at := range map[*prometheus.Desc]time.Time{u.backup: backup, u.drill: drill} {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(max(at.Unix(), 0)))
	}
}
