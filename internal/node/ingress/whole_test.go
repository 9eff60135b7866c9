package ingress

import (
	"bytes"
	"errors"
	"testing"
)

func TestAHelloIsParsedOnlyOnceItIsWholeAndInFewRecords(t *testing.T) {
	inRecords := func(size int) (data []byte) {
		for _, c := range append([]byte{1, 0, byte((size - 4) >> 8), byte(size - 4)}, bytes.Repeat([]byte{0}, size-4)...) {
			data = append(data, handshakeRecord, 3, 1, 0, 1, c)
		}
		return data
	}
	most := inRecords(maxRecords)
	for end := range most {
		if err := whole(most[:end]); !errors.Is(err, errIncomplete) {
			t.Fatalf("after %d of %d bytes: %v", end, len(most), err)
		}
	}
	if err := whole(most); err != nil {
		t.Error(err)
	}
	if err := whole(inRecords(maxRecords + 1)); !errors.Is(err, errBadRecords) {
		t.Errorf("with a record too many: %v", err)
	}
}
