package managed

import (
	"context"
	"maps"
	"math"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/corazawaf/coraza/v3/types"
	"github.com/corazawaf/coraza/v3/types/variables"
)

// Coraza's interfaces neither show a compiled rule nor run one by itself, so this file reaches
// past them. It has every go:linkname, and the only ways to an unexported field. Fields are found
// by name and checked by type: a version of Coraza that differs fails to link, or fails every
// compilation. coraza_test.go holds what could change in silence. After an upgrade, also run
// the tests with -corpus.

//go:linkname evaluateRule github.com/corazawaf/coraza/v3/internal/corazawaf.(*Rule).Evaluate
func evaluateRule(rule unsafe.Pointer, phase types.RulePhase, tx plugintypes.TransactionState, transformed unsafe.Pointer)

//go:linkname corazaOperator github.com/corazawaf/coraza/v3/internal/operators.Get
func corazaOperator(name string, options plugintypes.OperatorOptions) (plugintypes.Operator, error)

//go:linkname matchesBytes github.com/corazawaf/coraza/v3/internal/operators.matchesArbitraryBytes
func matchesBytes(expression string) bool

// Coraza makes temporary files, and will not compile where it cannot. Its only other switch
// for that is a build tag, which go install would not pass.
//
//go:linkname usesFiles github.com/corazawaf/coraza/v3/internal/environment.HasAccessToFS
var usesFiles bool

func init() { usesFiles = false }

// emptyCache makes Coraza forget the patterns and lists that it would share among all versions,
// for ever. Rules keep their own. Closing a WAF does that too, but one that fails to compile cannot be closed.
//
//go:linkname emptyCache github.com/corazawaf/coraza/v3/internal/memoize.Reset
func emptyCache()

// corazaProcessor returns one of Coraza's own parsers. Its plugin interface can only replace them.
//
//go:linkname corazaProcessor github.com/corazawaf/coraza/v3/internal/bodyprocessors.GetBodyProcessor
func corazaProcessor(name string) (plugintypes.BodyProcessor, error)

// exposed returns a field of an addressable struct, exported or not.
func exposed(v reflect.Value, name string) reflect.Value {
	field := v.FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

// private returns a field of the transaction.
func (i *Inspection) private(name string) reflect.Value {
	return exposed(reflect.ValueOf(i.tx).Elem(), name)
}

func read[T any](v reflect.Value, name string) T { return *exposed(v, name).Addr().Interface().(*T) }

// member is where a transaction has a T.
type member[T any] uintptr

func (m member[T]) of(tx plugintypes.TransactionState) *T {
	return (*T)(unsafe.Add(reflect.ValueOf(tx).UnsafePointer(), m))
}

// The values of a transaction's AllowType.
const (
	allowsAll = 1 + iota
	allowsPhase
	allowsRequest
)

// removals has the targets that ctl has taken from each rule. Only Coraza looks inside the slices.
type removals map[int][]struct{}

// members are the parts of a transaction that steer a phase.
var members struct {
	sync.Once
	context        member[context.Context]
	skipAfter      member[string]
	skip, allows   member[int]
	captures       member[bool]
	removed        member[map[int]struct{}]
	removedRanges  member[[][2]int]
	waf            member[unsafe.Pointer]
	transformed    member[unsafe.Pointer]
	removedTargets member[removals]
}

// find checks the field's type, or only its kind if one is given.
func (m *member[T]) find(tx reflect.Type, name string, kind ...reflect.Kind) {
	field, ok := tx.FieldByName(name)
	if !ok || field.Type != reflect.TypeFor[T]() && !slices.Contains(kind, field.Type.Kind()) {
		panic("Coraza's transaction has no fitting " + name)
	}
	*m = member[T](field.Offset)
}

func findMembers(tx reflect.Type) {
	m := &members
	m.context.find(tx, "context")
	m.skipAfter.find(tx, "SkipAfter")
	m.skip.find(tx, "Skip")
	m.allows.find(tx, "AllowType", reflect.Int)
	m.captures.find(tx, "Capture")
	m.removed.find(tx, "ruleRemoveByID")
	m.removedRanges.find(tx, "ruleRemoveByIDRanges")
	m.waf.find(tx, "WAF", reflect.Pointer)
	m.transformed.find(tx, "transformationCache", reflect.Map)
	m.removedTargets.find(tx, "ruleRemoveTargetByID", reflect.Map)
}

func inspectionOf(tx plugintypes.TransactionState) *Inspection {
	return (*members.context.of(tx)).(carrier).inspection
}

// takeRules leaves the engine one rule, which gives each phase to run. It returns the rules
// that it had, and a copy of the engine that still has them.
func takeRules(engine coraza.WAF, run plugintypes.Operator) (rules reflect.Value, whole unsafe.Pointer) {
	tx := engine.NewTransaction()
	defer tx.Close()
	fields := reflect.ValueOf(tx).Elem()
	members.Do(func() { findMembers(fields.Type()) })
	waf := fields.FieldByName("WAF").Elem()
	group := waf.FieldByName("Rules")
	exposed(group, "observer").SetZero() // it holds all that the compilation used
	copied := reflect.New(waf.Type())
	copied.Elem().Set(waf)
	rules = exposed(copied.Elem().FieldByName("Rules"), "rules")

	// A rule with no phase runs in all, and no ctl can name this id.
	only := reflect.MakeSlice(rules.Type(), 1, 1)
	only.Index(0).FieldByName("ID_").SetInt(math.MinInt)
	only.Index(0).FieldByName("LogID_").SetString("0")
	rule := only.Index(0).Addr().Interface().(interface {
		AddVariable(v variables.RuleVariable, key string, counts bool) error
		SetOperator(operator plugintypes.Operator, name, argument string)
	})
	_ = rule.AddVariable(variables.UniqueID, "", false) // only a key can be wrong
	rule.SetOperator(run, "@run", "")
	exposed(group, "rules").Set(only)
	return rules, copied.UnsafePointer()
}

// removal is a ctl that takes a target from all rules with a tag. The Core Rule Set has one
// for most requests, and Coraza would search the rules for each.
type removal struct {
	plugintypes.Action
	result removals
}

func newRemoval(ctl plugintypes.Action, rule plugintypes.RuleMetadata, engine coraza.WAF, whole unsafe.Pointer) plugintypes.Action {
	trial := engine.NewTransaction()
	defer trial.Close()
	tx := trial.(plugintypes.TransactionState)
	*members.waf.of(tx) = whole
	ctl.Evaluate(rule, tx)
	result := *members.removedTargets.of(tx)
	if len(result) == 0 {
		return ctl
	}
	for id, targets := range result {
		result[id] = slices.Clip(targets) // they are shared, so an append must copy
	}
	return &removal{ctl, result}
}

func (r *removal) Evaluate(rule plugintypes.RuleMetadata, tx plugintypes.TransactionState) {
	if removed := members.removedTargets.of(tx); len(*removed) == 0 {
		*removed = maps.Clone(r.result)
	} else {
		r.Action.Evaluate(rule, tx)
	}
}
