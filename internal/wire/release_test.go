package wire

import "testing"

func TestReleaseTemplate(t *testing.T) {
	t.Parallel()
	for release, want := range map[string]string{"7.12-kx3": "12", "7.0-kx3": "", "7-k.3": "", "7.12": "", "": ""} {
		if got := ReleaseTemplate(release); got != want {
			t.Errorf("%q: got %q, want %q", release, got, want)
		}
	}
}
