// Package arm evaluates an Azure Resource Manager template without Azure.
//
// It reads nothing but its input, and its time and memory are bounded whatever
// that holds. It never guesses: what only a deployment would know stays an
// Unknown value, which names the placeholders that would settle it. A fault
// spoils only the values that depend on it, so the caller decides which
// resources matter.
package arm

import (
	"fmt"
	"strings"
)

// File is a file's name, for messages, and its bytes.
type File struct {
	Name string
	Data []byte
}

// Input is what a deployment is given.
type Input struct {
	Template   File
	Parameters File // none if it has no name
	// Set gives parameters and placeholders their values, by name in any
	// letter case. It wins over Parameters. Arrays and objects are JSON.
	Set map[string]string
}

// Result is what a template would deploy.
type Result struct {
	// Resources are in the template's order, with loops unrolled and with
	// children and the contents of inline deployments after their parents.
	Resources []*Resource
	// Unread says which deployments' resources are missing from Resources, and
	// why: linked templates, template specs and faults.
	Unread []*Error
	// Placeholders are all that any resource waits for, sorted by name.
	Placeholders []Placeholder
	// Parameters are the names of the template's own parameters.
	Parameters []string
	// Unused are the names in Input.Set, and in the parameters file, that
	// nothing asked for.
	Unused []string
	// Disclosed has the secure strings that Input.Set gave. They are not Secret,
	// so messages may have them.
	Disclosed map[string]bool
	// Repeated has the places of values that a later one with the same key replaces.
	Repeated []Pos
}

// Placeholder is a value that is known only at deployment. Input.Set fills it.
type Placeholder struct {
	Name  string // such as originHostName or mystorage.primaryEndpoints.blob
	About string // such as "a parameter with no value"
	Pos   Pos
}

// Resource is one resource. In Name and ID a placeholder reads ${NAME}. An ID
// equals, but for letter case, the Text of any resourceId() that means it.
type Resource struct {
	Type string   // in full and as written: Microsoft.Cdn/profiles/afdEndpoints
	Name []string // a segment for each level of Type
	ID   string
	Pos  Pos
	// SecretName says that Name and ID hold a secret, perhaps in a parent's name.
	SecretName bool
	// Body is the declaration, evaluated: properties, sku, kind and so on,
	// without condition, copy, dependsOn and resources. It is nil if Skipped.
	Body *Value

	Skipped  bool // its condition, or that of a deployment around it, is false
	Existing bool // the template refers to it but does not deploy it
	// Undecided is the Unknown condition or loop count on which it depends
	// whether, or how often, the resource is deployed. It is then listed once.
	Undecided *Value
	// Err is the first fault in the declaration. The rest of the resource is
	// filled in as far as it could be.
	Err *Error
}

// Is reports whether the resource has the type, in any letter case.
func (r *Resource) Is(fullType string) bool { return strings.EqualFold(r.Type, fullType) }

// Pos is a place in a file. Lines and columns count from 1; 0 is the whole file.
type Pos struct {
	File         string
	Line, Column int
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Error says what is wrong, where, and how to mend it. It quotes no Secret value.
type Error struct {
	Pos     Pos
	Message string
}

func (e *Error) Error() string { return e.Pos.String() + ": " + e.Message }

func errorAt(pos Pos, format string, args ...any) *Error {
	return &Error{pos, fmt.Sprintf(format, args...)}
}
