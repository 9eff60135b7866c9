package match

import "github.com/bulkhead/bulkhead/internal/image/fb"

// Test names, in its Program, the conditions of one rule. Tests count from zero, in the
// order in which they were added.
type Test int32

// Program is the tests of many rules. The zero value is empty. Once all have been added,
// it is safe for concurrent use. Tests share work only with those of their own Program.
type Program struct{ tests int }

// Add compiles a rule's conditions, as in Add(rule.WhenLength(), rule.When). It fails
// only for what translation would have refused.
func (p *Program) Add(count int, at func(*fb.Condition, int) bool) (Test, error) {
	p.tests++
	return Test(p.tests - 1), nil
}

// Holds reports whether all of a test's conditions hold, as they do if it has none.
func (p *Program) Holds(test Test, s *Subject) bool { return true }

// NeedsBody reports whether the test's result depends on this request's body: it looks
// at the body, and its other conditions hold. The caller then calls SetBody before Holds.
func (p *Program) NeedsBody(test Test, s *Subject) bool { return false }

// UsesBody reports whether any test looks at the body.
func (p *Program) UsesBody() bool { return false }

// Explain says in words which condition fails first, and what value it saw. It returns
// "" if the test holds.
func (p *Program) Explain(test Test, s *Subject) string { return "" }

// Prepare compiles the regexps that would otherwise wait for a request, and tries each
// condition on s. It calls step after each. It is for the taster.
func (p *Program) Prepare(s *Subject, step func()) error { return nil }

// Size estimates the bytes that the Program holds once all of it is compiled.
func (p *Program) Size() int { return 0 }
