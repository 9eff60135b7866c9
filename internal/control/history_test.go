package control

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// drain waits out every rollout.
func (f *fakeFleet) drain() {
	f.settle()
	for i := 0; i < 10 && must(f.s.Status(context.Background())).Rolling > 0; i++ {
		f.pass(testBake)
	}
}

func (f *fakeFleet) remove(ref wire.Ref) {
	must(f.s.Delete(context.Background(), ref, nil))
	f.drain()
}

// tells checks a document's history, newest first.
func (f *fakeFleet) tells(ref wire.Ref, want string) {
	f.t.Helper()
	var got []string
	for after, more := "", true; more; more = after != "" {
		page := must(f.s.History(context.Background(), ref, after, 2))
		for _, v := range page.Items {
			text := fmt.Sprint(v.Version, " ", v.State)
			for i, set := range []bool{v.Deleted, v.Stored, v.Serving, v.Quarantined, v.LastKnownGood} {
				if set {
					text += " " + []string{"deleted", "stored", "serving", "quarantined", "good"}[i]
				}
			}
			got = append(got, text)
		}
		after = page.Next
	}
	if strings.Join(got, ", ") != want {
		f.t.Fatalf("the history is %q, want %q", got, want)
	}
}

func (f *fakeFleet) rollBack(ref wire.Ref, to uint64) (wire.Rollback, error) {
	defer f.settle()
	return f.s.Rollback(context.Background(), ref, wire.RollbackRequest{To: to}, nil)
}

// returns rolls a document back by default, which must lead to a version.
func (f *fakeFleet) returns(ref wire.Ref, want uint64) {
	f.t.Helper()
	if result, err := f.rollBack(ref, 0); result.To != want {
		f.t.Fatalf("got %+v (%v), want a return to version %d", result, err, want)
	}
	f.drain()
}

func (f *fakeFleet) cannotReturn(ref wire.Ref, to uint64, cause Cause, text string) {
	f.t.Helper()
	_, err := f.rollBack(ref, to)
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Cause != cause || !strings.Contains(err.Error(), text) {
		f.t.Fatalf("got %v, want cause %d with %q", err, cause, text)
	}
}

// mark returns the time, and lets a second pass.
func (f *fakeFleet) mark() string {
	defer f.pass(time.Second)
	return f.s.now().UTC().Format(wire.MomentLayout)
}

func (f *fakeFleet) rollBackAll(request wire.RollbackAllRequest) string {
	f.t.Helper()
	response, err := f.s.RollbackAll(context.Background(), request)
	if err != nil {
		return err.Error()
	}
	f.drain()
	tally := map[wire.Outcome]int{}
	for _, result := range response.Results {
		tally[result.Outcome]++
	}
	return fmt.Sprint(tally)
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestHistoryAndRollback(t *testing.T) {
	withFleet(t, []int{0, 1}, func(f *fakeFleet) {
		shop := wire.TenantRef("shop")
		f.cannotReturn(shop, 0, NotFound, "no tenant")
		f.land(saying("shop", "one"))
		f.cannotReturn(shop, 0, Conflict, "no earlier version")
		for _, n := range f.nodes {
			n.report.Soaked = []wire.TenantRelease{{Name: "shop", Release: n.serving["shop"].Release}}
		}
		f.put(saying("shop", "poison"))
		f.land(saying("shop", "three"))
		f.put(saying("shop", "four"))
		f.tells(shop, "4 rolling stored, 3 live serving, 2 rejected, 1 live good")
		f.cannotReturn(shop, 2, Conflict, "was rejected")
		f.cannotReturn(shop, 9, NotFound, "no version 9")

		must(f.rollBack(shop, 1))
		f.says("shop", "one three") // a rollback skips no stage
		f.returns(shop, 3)
		f.says("shop", "three three")
		f.returns(shop, 1) // 3 is the same as 6, and 2 failed
		f.says("shop", "one one")

		f.remove(shop)
		f.tells(shop, "8 live deleted stored, 7 live, 6 live, 5 overtaken, 4 overtaken, 3 live, 2 rejected, 1 live good")
		f.cannotReturn(shop, 8, Conflict, "deletion")
		f.land(saying("thief", "mine", "shop.example.com"))
		f.cannotReturn(shop, 0, Conflict, `belongs to tenant "thief"`)
		f.remove(wire.TenantRef("thief"))
		f.returns(shop, 7)
		f.says("shop", "one one")
		v := must(f.s.Version(f.t.Context(), shop, 9)).Items[0]
		contains(f.t, v.Note+": "+v.Document.Routes[0].Respond.Body, "rollback to version 7: one")
	})
}

func TestRollbackBringsBackKeysAndNeverShowsThem(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		secured, pair := saying("shop", "one"), testkit.NewAuthority(f.t).Issue(f.t, "shop.example.com")
		secured.Document.Domains[0].Cert, secured.Document.Domains[0].Key = pair.Cert, pair.Key
		f.land(secured)
		f.land(saying("shop", "two"))
		old := must(f.s.Version(f.t.Context(), wire.TenantRef("shop"), 1)).Items[0].Document
		planned := must(f.s.Rollback(f.t.Context(), wire.TenantRef("shop"), wire.RollbackRequest{DryRun: true}, nil)).After
		if !tenant.IsRedacted(old.Domains[0].Key) || !tenant.IsRedacted(planned.Domains[0].Key) {
			f.t.Error("a private key was shown")
		}
		f.returns(wire.TenantRef("shop"), 1)
		apply(f.t, f.s, puts(secured), "unchanged")
	})
}

func TestRollbackOfTemplates(t *testing.T) {
	withFleet(t, []int{0, 1}, func(f *fakeFleet) {
		f.land(templateSaying("one"), heir("a"), heir("b"))
		f.land(templateSaying("two"))
		f.returns(wire.TemplateRef("app"), 1)
		f.says("b", "one one")
		f.tells(wire.TemplateRef("app"), "3 live stored serving, 2 live, 1 live")

		f.land(app("old"), member("c", "old"))
		f.land(app("new"), member("c", "new"))
		f.cannotReturn(wire.TenantRef("c"), 0, Invalid, "cannot return to version 1")
		f.cannotReturn(wire.TemplateRef("app"), 0, Conflict, `would break tenant "c"`)
	})
}

func TestRollbackGrantsATenantNothing(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		f.land(site("shop", "shop.example.com")) // with a private origin
		f.land(saying("shop", "two"))
		ctx := WithActor(f.t.Context(), Actor{Name: "token", Tenant: "shop"})
		_, err := f.s.Rollback(ctx, wire.TenantRef("shop"), wire.RollbackRequest{}, nil)
		if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Cause != Forbidden {
			f.t.Fatalf("got %v", err)
		}
	})
}

func TestRollbackAll(t *testing.T) {
	withFleet(t, []int{0, 1}, func(f *fakeFleet) {
		before := f.mark()
		f.land(saying("a", "one", "x.example.com"), saying("b", "one", "y.example.com"), saying("gone", "one"), saying("still", "one"),
			templateSaying("one"), heir("heir"))
		then := f.mark()
		f.land(saying("a", "two", "y.example.com"), saying("b", "two", "x.example.com"), templateSaying("two"))
		f.remove(wire.TenantRef("gone"))
		extra, its := templateSaying("extra"), heir("new")
		extra.Document.Template, its.Document.From = "extra", "extra"
		f.land(extra, its, saying("thief", "two", "gone.example.com"))
		f.put(saying("bad", "poison"))
		f.put(saying("heir", "rolling"))

		const want = "map[created:1 deleted:4 updated:4]"
		contains(f.t, f.rollBackAll(wire.RollbackAllRequest{To: "2999-01-01"}), "in the future")
		contains(f.t, f.rollBackAll(wire.RollbackAllRequest{To: before}), "delete 7 of the 7 tenants")
		response := must(f.s.RollbackAll(f.t.Context(), wire.RollbackAllRequest{To: then, DryRun: true}))
		contains(f.t, fmt.Sprint(response.Deletes, len(response.Results)), "3 9")
		contains(f.t, f.rollBackAll(wire.RollbackAllRequest{To: then}), want)
		for _, name := range []string{"a", "b", "gone", "still", "heir"} {
			f.says(name, "one one")
		}
		f.says("new", "- -")
		f.says("thief", "- -")
		f.stores(wire.TenantRef("still"), 1)
		contains(f.t, f.rollBackAll(wire.RollbackAllRequest{To: then}), "map[unchanged:5]")
		contains(f.t, f.rollBackAll(wire.RollbackAllRequest{To: before, Confirm: 4}), "nothing was changed")
		contains(f.t, f.rollBackAll(wire.RollbackAllRequest{To: before, Confirm: 5}), "map[deleted:6]")
		f.says("heir", "- -")
	})
}

func TestRollbackAllNeverReturnsToAFailure(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		f.land(saying("shop", "one"), saying("lone", "one"))
		f.land(saying("shop", "two"))
		then := f.mark()
		f.fault(0, "shop", wire.FailedCrashing)
		f.fault(0, "lone", wire.FailedCrashing)
		f.tells(wire.TenantRef("lone"), "1 rolled_back stored quarantined")
		f.land(saying("shop", "three"), saying("lone", "fixed"))
		contains(f.t, f.rollBackAll(wire.RollbackAllRequest{To: then}), "map[updated:1]")
		f.says("shop", "one")
		f.says("lone", "fixed")
	})
}

func TestRollbackAllSwapsHostsAcrossBatches(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		all := func(text, first, last string) []wire.Put {
			list := []wire.Put{saying("a", text, first), saying("z", text, last)}
			for i := range retreatItems {
				list = append(list, saying(fmt.Sprint("m", i), text))
			}
			return list
		}
		f.land(all("one", "x.example.com", "y.example.com")...)
		then := f.mark()
		f.land(all("two", "y.example.com", "x.example.com")...)
		contains(f.t, f.rollBackAll(wire.RollbackAllRequest{To: then}), "map[updated:502]")
		contains(f.t, fmt.Sprint(f.nodes[0].count("one")), "502")
	})
}
