package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// promQuery is an alert's or a panel's. Text is what refers to the labels of its result.
type promQuery struct{ Name, Expr, Text string }

func alertQueries(t *testing.T) (queries []promQuery) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Summary, Description string }
			}
		}
	}
	testkit.Check(t, yaml.Unmarshal([]byte(deployFile(t, "prometheus/alerts.yaml")), &file))
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			same(t, rule.Alert+" says what to do", rule.Annotations.Summary != "" && rule.Annotations.Description != "", true)
			queries = append(queries, promQuery{rule.Alert, rule.Expr, rule.Annotations.Summary + rule.Annotations.Description})
		}
	}
	same(t, "there are alerts", len(queries) > 0, true)
	return queries
}

func panelQueries(t *testing.T) (queries []promQuery) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	testkit.Check(t, json.Unmarshal([]byte(deployFile(t, "grafana/bulkhead.json")), &dashboard))
	variables := strings.NewReplacer("$__rate_interval", "1m", "$node", ".*")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, promQuery{panel.Title, variables.Replace(target.Expr), target.LegendFormat})
		}
	}
	same(t, "there are panels", len(queries) > 0, true)
	return queries
}

func TestPromtoolAcceptsTheRulesAndTheDashboard(t *testing.T) {
	t.Parallel()
	dependOnDeploy(t)
	promtool, panels := testkit.Program(t, "promtool"), filepath.Join(t.TempDir(), "panels.yaml")
	rules := "groups:\n- name: panels\n  rules:\n"
	for i, query := range panelQueries(t) {
		rules += fmt.Sprintf("  - {record: panel%d, expr: %q}\n", i, query.Expr)
	}
	testkit.Check(t, os.WriteFile(panels, []byte(rules), 0o600))
	runWith(t, nil, promtool, "check", "rules", "--lint-fatal", "../deploy/prometheus/alerts.yaml", panels)
	// Debian's build knows no Kubernetes, so that file is checked without its discovery.
	pods, discovery := filepath.Join(t.TempDir(), "pods.yaml"), regexp.MustCompile(`.*kubernetes_sd_configs:\n.*\n`)
	testkit.Check(t, os.WriteFile(pods, []byte(discovery.ReplaceAllString(deployFile(t, "prometheus/kubernetes.yaml"), "")), 0o600))
	runWith(t, nil, promtool, "check", "config", "--syntax-only", "../deploy/prometheus/machines.yaml", pods)
	runWith(t, []string{"GOGC=400"}, promtool, "test", "rules", "../deploy/prometheus/alerts_test.yaml")
	cases := deployFile(t, "prometheus/alerts_test.yaml")
	for _, alert := range alertQueries(t) {
		if !strings.Contains(cases, `alertname="`+alert.Name+`"`) {
			t.Errorf("no case makes %s fire", alert.Name)
		}
	}
}

var (
	promSeries  = regexp.MustCompile(`(?m)^bulkhead_\w+(?:\{.*\})?`)
	promMetric  = regexp.MustCompile(`(bulkhead_\w+)(\{[^}]*\})?`)
	promMatcher = regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)"([^"]*)"`)
	// promLabels finds those of a grouping, an annotation and a legend.
	promLabels = regexp.MustCompile(`\b(?:by|on|without) \(([^)]*)\)|\$labels\.(\w+)|\{\{(\w+)\}\}`)
)

// lacking returns what the query names and no series has.
func (q promQuery) lacking(series []string) (lacks []string) {
	labels := map[string]bool{"instance": true, "job": true}
	for _, metric := range promMetric.FindAllStringSubmatch(q.Expr, -1) {
		pairs, exists := map[string]bool{}, false
		for _, each := range series {
			if name, rest, _ := strings.Cut(each, "{"); name == metric[1] {
				exists = true
				for _, pair := range promMatcher.FindAllStringSubmatch(rest, -1) {
					labels[pair[1]], pairs[pair[1]+"="+pair[2]] = true, true
				}
			}
		}
		if !exists {
			lacks = append(lacks, metric[1])
		}
		for _, matcher := range promMatcher.FindAllStringSubmatch(metric[2], -1) {
			// What a query leaves out need not exist now, and Prometheus adds the instance.
			if labels[matcher[1]] && (matcher[1] == "instance" || strings.Contains(matcher[0], "!")) {
				continue
			}
			for value := range strings.SplitSeq(matcher[2], "|") {
				if pair := matcher[1] + "=" + value; !pairs[pair] {
					lacks = append(lacks, metric[1]+" with "+pair)
				}
			}
		}
	}
	for _, found := range promLabels.FindAllStringSubmatch(q.Expr+q.Text, -1) {
		for label := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(found[1:], " "), ",", " ")) {
			if !labels[label] {
				lacks = append(lacks, "the label "+label)
			}
		}
	}
	return lacks
}

// checkMonitoring scrapes pods as deploy/prometheus/kubernetes.yaml would, and requires
// them to export every metric, label and value that an alert or a panel names.
func checkMonitoring(t *testing.T, token string, pods ...*pod) {
	var config struct {
		Jobs []struct {
			Authorization any
			Relabel       []struct{ Regex string } `yaml:"relabel_configs"`
		} `yaml:"scrape_configs"`
	}
	testkit.Check(t, yaml.Unmarshal([]byte(deployFile(t, "prometheus/kubernetes.yaml")), &config))
	var series []string
	for _, job := range config.Jobs {
		component, port, _ := strings.Cut(strings.TrimPrefix(job.Relabel[0].Regex, "bulkhead;"), ";")
		target := pods[slices.IndexFunc(pods, func(p *pod) bool { return p.Metadata.Labels["app.kubernetes.io/component"] == component })]
		request, err := http.NewRequest(http.MethodGet, "http://"+target.address(port)+"/metrics", nil)
		testkit.Check(t, err)
		if request.Close = true; job.Authorization != nil {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := (&http.Client{Timeout: testkit.Patience}).Do(request)
		series = append(series, promSeries.FindAllString(readReply(t, response, err).Text, -1)...)
	}
	for _, query := range append(alertQueries(t), panelQueries(t)...) {
		if lacks := query.lacking(series); lacks != nil {
			t.Errorf("%s: nothing exports %s", query.Name, strings.Join(lacks, ", or "))
		}
	}
	wrong := promQuery{Expr: `sum by (host) (bulkhead_requests_total{class="6xx"}) + bulkhead_absent`, Text: "{{tenant}}"}
	same(t, "the faults found in a wrong query", len(wrong.lacking(series)), 4)
}
