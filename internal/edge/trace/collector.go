package trace

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"
)

const (
	protobufType = "application/x-protobuf"
	// maxAnswer is how much of a collector's answer is read.
	maxAnswer = 64 << 10
)

// collector is the other end of OTLP/HTTP.
type collector struct {
	Settings
	client   *http.Client
	resource []byte
}

// Check reports whether the files that the settings name can be used.
func (s Settings) Check() error {
	_, err := s.tlsConfig()
	return err
}

func (s Settings) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if s.CA != "" {
		roots, err := os.ReadFile(s.CA)
		if err != nil {
			return nil, fmt.Errorf("cannot read the collector's roots: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(bytes.TrimPrefix(roots, []byte("\ufeff"))) {
			return nil, fmt.Errorf("%s holds no certificate; name a PEM file of the collector's roots", s.CA)
		}
	}
	if s.Certificate != "" || s.Key != "" {
		load := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(s.Certificate, s.Key)
			return &pair, err
		}
		if _, err := load(nil); err != nil {
			return nil, fmt.Errorf("cannot use the client certificate %q with the key %q: %w", s.Certificate, s.Key, err)
		}
		config.GetClientCertificate = load // for each connection, since the pair is renewed
	}
	return config, nil
}

func newCollector(settings Settings) (*collector, error) {
	config, err := settings.tlsConfig()
	if err != nil {
		return nil, err
	}
	return &collector{Settings: settings, resource: encodeResource(settings.Resource), client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute},
		Timeout:   settings.Timeout,
		// A redirect would take the header's secrets elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// body returns the request that exports encoded spans.
func (c *collector) body(spans []byte) []byte {
	body := encodeRequest(c.resource, spans)
	if !c.Gzip {
		return body
	}
	// Neither the level nor a bytes.Buffer can fail.
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = packer.Write(body)
	_ = packer.Close()
	return packed.Bytes()
}

// outcome is what came of one attempt.
type outcome struct {
	err error
	// taken says that the collector has the batch, but for those of its spans that it rejected.
	taken    bool
	rejected uint64
	// again says that another attempt may do better, and after how long the collector wants it.
	again bool
	after time.Duration
}

func (c *collector) send(ctx context.Context, body []byte) outcome {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(body))
	if err != nil {
		return outcome{err: errors.New("its URL is not valid")}
	}
	request.Header.Set("User-Agent", scope)
	// Else a collector behind this edge would get a span for each batch, for ever.
	request.Header.Set(ParentField, string(newContext().AppendTo(nil)))
	for name, value := range c.Header {
		request.Header.Set(name, value)
	}
	if request.Header.Set("Content-Type", protobufType); c.Gzip {
		request.Header.Set("Content-Encoding", "gzip")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return outcome{err: errors.Unwrap(err), again: ctx.Err() == nil} // without the URL, whose query may be a secret
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status has the verdict
	return judge(response, answer)
}

func judge(response *http.Response, answer []byte) (o outcome) {
	if o.taken = response.StatusCode/100 == 2; o.taken {
		if response.Header.Get("Content-Type") == protobufType {
			o.rejected = rejectedSpans(answer)
		}
		if o.rejected > 0 {
			o.err = fmt.Errorf("it rejected %d of a batch", o.rejected)
		}
		return o
	}
	o.err = fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // else the usual pause
		o.again, o.after = true, time.Duration(seconds)*time.Second
	}
	return o
}
