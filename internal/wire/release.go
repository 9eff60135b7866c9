package wire

import "strings"

// ReleaseTemplate returns the part of a release's name, "VERSION.TEMPLATE-STAMP", that
// stands for one version of one template. It is equal for the releases made under that
// version, and "" for a release with no template or a name of another form.
func ReleaseTemplate(release string) string {
	ids, _, stamped := strings.Cut(release, "-")
	if _, template, _ := strings.Cut(ids, "."); stamped && template != "0" {
		return template
	}
	return ""
}
