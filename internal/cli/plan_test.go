package cli

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/plan"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func planned(t *testing.T, flags string) (report planReport) {
	t.Helper()
	testkit.Check(t, json.Unmarshal([]byte(invoke(t, exitDone, strings.Fields("plan --json "+flags)...).out), &report))
	return report
}

func TestPlanComparesTheSchemes(t *testing.T) {
	t.Parallel()
	invoke(t, exitDone, "plan", "--layers", "2", "--tenants", "2,801", "--risk", "1 in 21952").prints(
		"no sharding 100% 2,800 0% 0", "partitions 25% 700 0% 0", "shuffle shards 3.57% 100 42.9% 1,200", "layered shards 0.128% 3.57 71.2% 1,993",
		"layered shards 1 in 784 100%", "two given tenants layers 3 8 2 1 in 21,952", "two given tenants workers a layer 2 18 2")
	invoke(t, exitDone, "plan", "--workers", "1", "--tenants", "1", "--target", "1e-99999").prints("layered shards 100% 0 0% 0")
	invoke(t, exitDone, "plan", "--target", "1e-99999").prints("No layout")
}

func TestPlanKeepsItsDigitsAtAnySize(t *testing.T) {
	t.Parallel()
	const flags = "--layers 50 --workers 1024 --shard-size 8 --tenants 1e6"
	invoke(t, exitDone, strings.Fields("plan "+flags)...).prints("layered shards 1 in 1.77e973 1 in 3.55e961")
	if layered := planned(t, flags).Schemes[3]; layered.Pair.Probability != 0 || math.Abs(*layered.Pair.Log10+973.25) > 0.01 {
		t.Errorf("%+v, %v", layered, *layered.Pair.Log10)
	}
}

func TestPlanRefusesWrongUsage(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{
		"--layers=0", "--layers=-1", "--layers=1e30", "--workers=many", "--tenants=1.5", "--tenants=0", "--shard-size=9", "--shard-size=0",
		"--culprits=5 --tenants=4", "--target=0", "--target=1000", "--target=101%", "--target=1/0", "--target=NaN", "--target=",
	} {
		name, _, _ := strings.Cut(flags, "=")
		invoke(t, exitUsage, strings.Fields("plan "+flags)...).warns(name)
	}
}

func FuzzTargetRisk(f *testing.F) {
	for _, text := range []string{"1e-6", "0.000001", ".0001 %", "1 in 1000000", "1 in 1,000,000", "1/1e6", "2:2M", "One in a million", "1-in-1_000_000"} {
		var risk plan.Risk
		if err := risk.UnmarshalText([]byte(text)); err != nil || math.Abs(float64(risk)+6) > 1e-12 {
			f.Errorf("%q: %v, %v", text, risk, err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var risk plan.Risk
		if err := risk.UnmarshalText([]byte(text)); err == nil && (!(risk <= 0) || math.IsInf(float64(risk), 0)) {
			t.Errorf("%q: %v", text, risk)
		}
	})
}

// A disagreement is exit status 1.
func TestPlanAgreesWithItsSimulation(t *testing.T) {
	t.Parallel()
	for flags, tenants := range map[string]int64{
		"--layers 3 --tenants 100":                           leastSamples,
		"--layers 2 --workers 7 --shard-size 3 --culprits 3": leastSamples,
		"--layers 50 --workers 1024 --tenants 1000000":       1_000_000,
	} {
		report := planned(t, flags+" --simulate --seed 1")
		layered := report.Schemes[3]
		// The simulation must have checked the very figures that the plan gives.
		for of, want := range map[string]plan.Chance{"down": layered.Down.Chance, "untouched": layered.Untouched.Chance, "pairs": layered.Pair, "any_pair": layered.AnyPair} {
			if !slices.ContainsFunc(report.Simulation.Checks, func(c simulationCheck) bool {
				return c.Of == of && c.Layers == report.Layers && math.Abs(*c.Chance.Log10-*want.Log10) < 1e-9 && (of != "down" || c.Samples == tenants)
			}) {
				t.Errorf("%s: no check of %s", flags, of)
			}
		}
	}
}

func TestASimulationNoticesAWrongChance(t *testing.T) {
	t.Parallel()
	s := simulator{simulation: simulation{Agrees: true}}
	if s.check("down", 1, 100_000, 10_000, -1.03, 0); s.Agrees {
		t.Error("10% passed for 9.3%")
	}
}
