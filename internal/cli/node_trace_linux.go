package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/edge/trace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	tracesPath   = "/v1/traces"
	maxTraceRate = 100_000
)

// checkTracing refuses what the flags ask for and cannot have.
func (f *traceFlags) checkTracing() error {
	switch {
	case f.TraceRatio != nil && !isRatio(*f.TraceRatio):
		return errors.New("--trace-ratio must be from 0 to 1, such as 0.01 for one request in a hundred")
	case f.TraceRate < 1 || f.TraceRate > maxTraceRate:
		return fmt.Errorf("--trace-rate must be from 1 to %d", maxTraceRate)
	}
	_, err := f.tracing("", wire.NodeInfo{})
	return err
}

func isRatio(value float64) bool { return value >= 0 && value <= 1 }

// tracing returns nil where spans are not to be exported.
func (f *traceFlags) tracing(node string, info wire.NodeInfo) (*trace.Settings, error) {
	collector, err := f.collectorURL()
	if collector == "" {
		return nil, err
	}
	s := &trace.Settings{URL: collector, Rate: f.TraceRate}
	_, s.CA = otlpVariable("CERTIFICATE")
	_, s.Certificate = otlpVariable("CLIENT_CERTIFICATE")
	_, s.Key = otlpVariable("CLIENT_KEY")
	var problems [5]error
	s.Header, problems[0] = otlpHeader()
	s.Gzip, problems[1] = otlpGzip()
	s.Timeout, problems[2] = otlpTimeout()
	s.Ratio, problems[3] = f.ratio()
	s.Resource, problems[4] = otelResource(node, info)
	if err := cmp.Or(cmp.Or(problems[:]...), s.Check()); err != nil {
		return nil, err
	}
	return s, nil
}

func otelVariable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// otlpVariable returns the exporter's variable for traces, or else the one for all signals.
func otlpVariable(setting string) (name, value string) {
	if name = "OTEL_EXPORTER_OTLP_TRACES_" + setting; otelVariable(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + setting
	}
	return name, otelVariable(name)
}

// collectorURL is empty where there is none. No error repeats the URL, which may hold a secret.
// OpenTelemetry's variable does not stand in: platforms set it for every program, and export
// sends tenants' paths and clients' addresses away, and changes what their origins get.
func (f *traceFlags) collectorURL() (string, error) {
	text := strings.TrimSpace(f.OTLPEndpoint)
	if text == "" || text == "off" {
		return "", nil
	}
	collector, err := url.Parse(text)
	switch {
	case err != nil || collector.Hostname() == "" || collector.Scheme != "http" && collector.Scheme != "https":
		return "", errors.New("--otlp-endpoint must be an http or https URL, such as http://localhost:4318")
	case collector.User != nil:
		return "", errors.New("--otlp-endpoint holds a password; send an Authorization header by OTEL_EXPORTER_OTLP_HEADERS instead")
	case !strings.HasSuffix(collector.Path, tracesPath):
		collector = collector.JoinPath(tracesPath)
	}
	return collector.String(), nil
}

// otelPairs reads a variable's list of NAME=VALUE, whose values are percent-encoded.
func otelPairs(variable string, valid func(name, value string) bool) (map[string]string, error) {
	pairs := map[string]string{}
	for i, item := range strings.Split(otelVariable(variable), ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		name, encoded, paired := strings.Cut(item, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if name = strings.TrimSpace(name); !paired || err != nil || !valid(name, value) {
			return nil, fmt.Errorf("item %d of %s is not valid; write NAME=VALUE,NAME=VALUE, with %%2C for a comma and %%25 for a percent sign in a value", i+1, variable)
		}
		pairs[name] = value
	}
	return pairs, nil
}

func otlpHeader() (map[string]string, error) {
	variable, _ := otlpVariable("HEADERS")
	return otelPairs(variable, func(name, value string) bool {
		return httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
	})
}

func otlpGzip() (bool, error) {
	name, value := otlpVariable("COMPRESSION")
	if value = strings.ToLower(value); value != "" && value != "none" && value != "gzip" {
		return false, fmt.Errorf("%s must be gzip or none", name)
	}
	return value == "gzip", nil
}

func otlpTimeout() (time.Duration, error) {
	name, value := otlpVariable("TIMEOUT")
	milliseconds, err := strconv.ParseUint(cmp.Or(value, "10000"), 10, 32)
	if err != nil || milliseconds == 0 {
		return 0, fmt.Errorf("%s must be a number of milliseconds, such as 10000", name)
	}
	return time.Duration(milliseconds) * time.Millisecond, nil
}

func (f *traceFlags) ratio() (float64, error) {
	if f.TraceRatio != nil {
		return *f.TraceRatio, nil
	}
	switch strings.TrimPrefix(strings.ToLower(otelVariable("OTEL_TRACES_SAMPLER")), "parentbased_") {
	case "", "always_on":
		return 1, nil
	case "always_off":
		return 0, nil
	case "traceidratio":
		if ratio, err := strconv.ParseFloat(cmp.Or(otelVariable("OTEL_TRACES_SAMPLER_ARG"), "1"), 64); err == nil && isRatio(ratio) {
			return ratio, nil
		}
		return 0, errors.New("OTEL_TRACES_SAMPLER_ARG must be from 0 to 1")
	}
	return 0, errors.New("OTEL_TRACES_SAMPLER names a sampler that Bulkhead lacks; set --trace-ratio")
}

func otelResource(node string, info wire.NodeInfo) (map[string]string, error) {
	resource := map[string]string{
		"service.name": "bulkhead", "service.version": info.Version, "service.instance.id": node,
		"bulkhead.site": info.Site, "bulkhead.zone": info.Zone,
	}
	given, err := otelPairs("OTEL_RESOURCE_ATTRIBUTES", func(name, _ string) bool { return name != "" })
	maps.Copy(resource, given)
	resource["service.name"] = cmp.Or(otelVariable("OTEL_SERVICE_NAME"), resource["service.name"])
	return resource, err
}
