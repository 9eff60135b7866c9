package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"
)

const (
	sendTimeout = 10 * time.Second
	// maxAnswerBytes is how much of an answer's head, and of its body, is read.
	maxAnswerBytes = 64 << 10
	// SignatureHeader holds "sha256=" and the body's HMAC, in hex.
	SignatureHeader = "X-Bulkhead-Signature"
)

// Receiver is where events go.
type Receiver struct {
	URL string
	// Secret, if set, signs each body.
	Secret string
}

// failure is an attempt that did not work.
type failure struct {
	// reason holds no part of the URL, and nothing that the receiver wrote.
	reason string
	// refusal says that the receiver found fault with the event itself.
	refusal bool
}

var client = &http.Client{
	Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: 2 * time.Second, MaxResponseHeaderBytes: maxAnswerBytes,
	},
	Timeout: sendTimeout,
	// Following one would turn the POST into a GET.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (r Receiver) send(ctx context.Context, body string) *failure {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, strings.NewReader(body))
	if err != nil {
		return &failure{reason: "its URL is not valid"}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "bulkhead")
	if r.Secret != "" {
		mac := hmac.New(sha256.New, []byte(r.Secret))
		_, _ = io.WriteString(mac, body)
		request.Header.Set(SignatureHeader, "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	response, err := client.Do(request)
	if err != nil {
		return &failure{reason: describe(err)}
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // so that the connection is kept
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	return &failure{
		reason:  strings.TrimSpace(fmt.Sprintf("it answered %d %s", status, http.StatusText(status))),
		refusal: status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity,
	}
}

// describe words an error anew, since its own text has the URL or its host.
func describe(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host cannot be resolved"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if late, ok := errors.AsType[net.Error](err); ok && late.Timeout() {
		return "it did not answer within " + sendTimeout.String()
	}
	return "the connection failed before it answered"
}
