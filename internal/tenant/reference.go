package tenant

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxPEMSize bounds a certificate chain, a key or a bundle of CAs.
const MaxPEMSize = 1 << 20

// references reads the files that one tenant file names, each of them once.
type references struct {
	folder string
	paths  []string
	read   map[string]reference
	texts  map[string]reference
}

type reference struct {
	text string
	err  error
}

func isInline(value string, secret bool) bool {
	return strings.Contains(value, pemBegin) || secret && IsRedacted(value)
}

func (r *references) resolve(value string, secret bool) (string, error) {
	if isInline(value, secret) {
		return value, nil
	}
	path := value
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.folder, path)
	}
	found, ok := r.read[path]
	if !ok {
		found.text, found.err = readPEM(path)
		if found.err != nil && mayBeKey(value) {
			return "", errors.New("this is neither PEM text nor the name of a PEM file; give a file name, or the text from its -----BEGIN line on")
		}
		if r.read == nil {
			r.read = map[string]reference{}
		}
		r.read[path], r.paths = found, append(r.paths, path)
	}
	if found.err != nil {
		return "", fmt.Errorf("%s %w", printable(path), found.err)
	}
	return found.text, nil
}

// mayBeKey reports whether what was taken for a file name could be a key that
// lacks its BEGIN line, and so must not be repeated.
func mayBeKey(value string) bool {
	const shortestKey = 64
	return len(value) >= shortestKey && !strings.Contains(value, ".") || strings.Contains(value, "\n")
}

func readPEM(path string) (string, error) {
	const derSequence = 0x30
	data, err := readText(path, MaxPEMSize)
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case errors.Is(err, errMissing):
		return "", errors.New("does not exist; correct the name, which is relative to the tenant file")
	case err != nil:
		return "", err
	case bytes.Contains(data, []byte(pemBegin)):
		return strings.ToValidUTF8(string(data), "?"), nil
	case len(data) == 0:
		return "", errors.New("is empty; put the PEM text in it")
	case extension == ".pfx" || extension == ".p12":
		return "", errors.New("is a PKCS#12 (PFX) file, not PEM; convert it with: openssl pkcs12 -in FILE -nodes -out FILE.pem")
	case data[0] == derSequence:
		return "", errors.New("is binary (DER or PFX), not PEM; convert it with openssl x509 -inform der, openssl pkey -inform der or openssl pkcs12 -nodes")
	}
	return "", errors.New("has no -----BEGIN line; name a file in PEM format")
}

var errMissing = errors.New("does not exist; check the path")

// readText returns the text of a regular file, with "\n" for its line ends. Its
// errors complete a sentence that starts with the file.
func readText(path string, limit Size) ([]byte, error) {
	// O_NONBLOCK lets a FIFO be opened, and then refused, with no writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, unreadable(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, unreadable(err)
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("is a folder, pipe or device; name a regular file")
	}
	var buffer bytes.Buffer
	if info.Size() <= int64(limit) {
		buffer.Grow(int(info.Size()) + bytes.MinRead)
		if _, err := buffer.ReadFrom(io.LimitReader(file, int64(limit)+1)); err != nil {
			return nil, unreadable(err)
		}
	}
	if max(info.Size(), int64(buffer.Len())) > int64(limit) {
		return nil, fmt.Errorf("is over %s; check that it is the right file, or split it", limit)
	}
	text, err := decodeText(buffer.Bytes())
	if err != nil {
		return nil, fmt.Errorf("is not text: %w; save it as UTF-8", err)
	}
	return text, nil
}

func unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errMissing
	}
	// The path may be a key that was taken for a file name.
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("cannot be read: %w; check its path and permissions", err)
}

func decodeText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return text, err
}
