package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestTraceSettings(t *testing.T) {
	const otlp, collector = "OTEL_EXPORTER_OTLP_", "http://collector.test:4318"
	for _, c := range []struct{ flag, variables, want string }{
		{"", "", "<nil>"},
		{collector + "/", "", "URL:" + collector + "/v1/traces Header:map[] CA: Certificate: Key: Gzip:false Timeout:10s Ratio:1"},
		{collector + "/v1/traces", otlp + "PROTOCOL=grpc", "URL:" + collector + "/v1/traces "},
		{collector + "/otlp\r", otlp + "ENDPOINT=http://other.test", "URL:" + collector + "/otlp/v1/traces "},
		{"", otlp + "ENDPOINT=" + collector + ";" + otlp + "TRACES_ENDPOINT=" + collector + ";" + otlp + "TIMEOUT=10s", "<nil>"},
		{"off", otlp + "TIMEOUT=10s", "<nil>"},
		{"collector.test:4317", "", "must be an http or https URL"},
		{"http://me:secret@collector.test", "", "holds a password"},
		{collector, otlp + "HEADERS= a = Basic%20b+c== ,d=e,", "Header:map[a:Basic b+c== d:e]"},
		{collector, otlp + "HEADERS=a=b,Authorization: secret", "item 2 of OTEL_EXPORTER_OTLP_HEADERS"},
		{collector, otlp + "HEADERS=a=secret%0D%0Ab", "item 1 of"},
		{collector, otlp + "COMPRESSION=GZIP;" + otlp + "TIMEOUT=250", "Gzip:true Timeout:250ms"},
		{collector, otlp + "COMPRESSION=zstd", "gzip or none"},
		{collector, otlp + "TIMEOUT=10s", "milliseconds"},
		{collector, otlp + "CERTIFICATE=node_trace.go", "holds no certificate"},
		{collector, otlp + "CLIENT_KEY=absent.pem", "cannot use the client certificate"},
		{collector, "OTEL_TRACES_SAMPLER=parentbased_traceidratio;OTEL_TRACES_SAMPLER_ARG=0.25", "Ratio:0.25"},
		{collector, "OTEL_TRACES_SAMPLER=traceidratio;OTEL_TRACES_SAMPLER_ARG=NaN", "from 0 to 1"},
		{collector, "OTEL_SERVICE_NAME=edge;OTEL_RESOURCE_ATTRIBUTES=service.name=x,team=a%2Cb", "service.instance.id:a service.name:edge service.version:v1 team:a,b"},
	} {
		t.Run(c.want, func(t *testing.T) {
			for variable := range strings.SplitSeq(c.variables, ";") {
				if name, value, set := strings.Cut(variable, "="); set {
					t.Setenv(name, value)
				}
			}
			flags := traceFlags{OTLPEndpoint: c.flag, TraceRate: 1}
			settings, err := flags.tracing("a", wire.NodeInfo{Version: "v1"})
			got := fmt.Sprintf("%+v", settings)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
				t.Errorf("got %s", got)
			}
			if refused := flags.checkTracing() != nil; refused != (err != nil) {
				t.Errorf("refused: %v", refused)
			}
		})
	}
}
