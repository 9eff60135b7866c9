package cli

// traceFlags switch on the export of spans. OpenTelemetry's variables say the rest.
type traceFlags struct {
	OTLPEndpoint string   `name:"otlp-endpoint" placeholder:"URL|off" help:"The OTLP/HTTP collector that gets a span for each sampled request, such as http://localhost:4318. Its headers come from OTEL_EXPORTER_OTLP_HEADERS."`
	TraceRatio   *float64 `placeholder:"RATIO" help:"The share of requests with no traceparent that is sampled: 0 to 1 (default 1)."`
	TraceRate    int      `default:"1000" placeholder:"N" help:"The most spans that a worker makes in a second for new traces, and again for clients' own. One tenant gets a quarter at most (default ${default})."`
}
