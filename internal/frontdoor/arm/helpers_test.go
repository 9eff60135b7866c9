package arm

import (
	"fmt"
	"strings"
	"testing"
)

const group = "/subscriptions/${subscription.subscriptionId}/resourceGroups/${resourceGroup.name}"

// input is a template in t.json, with settings given as NAME=VALUE.
func input(template string, set ...string) Input {
	in := Input{Template: File{"t.json", []byte(template)}, Set: map[string]string{}}
	for _, s := range set {
		name, value, _ := strings.Cut(s, "=")
		in.Set[name] = value
	}
	return in
}

func mustEvaluate(t *testing.T, in Input) *Result {
	t.Helper()
	result, err := Evaluate(in)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// holding is a template whose one resource has the expression as its
// properties. The sections, if any, end with a comma.
func holding(sections, expression string) string {
	return fmt.Sprintf(`{%s "resources": [{"type": "A.B/c", "name": "r", "properties": %s}]}`,
		sections, compact(scalar(String, "["+expression+"]", Pos{})))
}

// show gives a value as JSON followed by what it needs, or its fault.
func show(v *Value) string {
	if v.Err() != nil {
		return v.Err().Error()
	}
	return strings.Join(append([]string{compact(v)}, v.Needs()...), " ")
}

// outline has a line for each resource and each unread deployment.
func outline(result *Result) string {
	var lines []string
	for _, r := range result.Resources {
		line := strings.Replace(r.ID, group+"/providers/", "", 1)
		switch {
		case r.Skipped:
			line += " skipped"
		case r.Existing:
			line += " existing"
		case r.Err != nil:
			line += " " + r.Err.Error()
		case r.Body.Get("properties") != nil:
			line += " " + show(r.Body.Get("properties"))
		}
		if r.Undecided != nil {
			line += " if " + strings.Join(r.Undecided.Needs(), " ")
		}
		lines = append(lines, line)
	}
	for _, err := range result.Unread {
		lines = append(lines, "unread "+err.Error())
	}
	return strings.Join(lines, "\n")
}

// complaints returns all that an evaluation says is wrong.
func complaints(in Input) string {
	result, err := Evaluate(in)
	if err != nil {
		return err.Error()
	}
	var all []string
	for _, r := range result.Resources {
		if r.Err != nil {
			all = append(all, r.Err.Error())
		}
	}
	for _, err := range result.Unread {
		all = append(all, err.Error())
	}
	return strings.Join(all, "\n")
}

func wantComplaint(t *testing.T, in Input, want string) {
	t.Helper()
	if got := complaints(in); !strings.Contains(got, want) {
		t.Errorf("%.200s\ngot  %.300q\nwant %q", in.Template.Data, got, want)
	}
}
