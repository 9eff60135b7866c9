package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestControlKnowsWhereANodeServes(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	if r := f.api(http.MethodPut, "/v1/tenants/shop", `{"domains": "shop.test", "routes": [{"respond": {"body": "hello"}}]}`); r.StatusCode != http.StatusAccepted {
		t.Fatal(r.Text)
	}
	if out, status := f.cli("where", "shop.test"); status != 0 || !strings.Contains(out, "no node has told") {
		t.Errorf("with no node: %d %s", status, out)
	}
	node := f.addNode("n", 0, "--workers", "4")
	node.comesToSay("shop.test", "hello")
	want, _ := node.cli("where", "shop.test")
	testkit.Eventually(t, "control says "+want, func() bool {
		got, status := f.cli("where", "shop.test")
		return status == 0 && got == want
	})
}

func TestConsoleFleetPicture(t *testing.T) {
	t.Parallel()
	e := startEdge(t, crowd()+saying("shop", "hello", "www.shop.test"), "--workers", "6", "--name", "edge")
	b := openConsole(t, e, operatorToken)
	worker := func(index int) string { return fmt.Sprint("#worker-edge-", index) }
	comesToShow := func(selector, details string) {
		t.Helper()
		b.until(fmt.Sprintf(`document.querySelector(%q)?.ariaLabel.includes(%q)`, selector, details))
	}
	b.awaitText("#fleet-verdict", "All 6 workers are healthy")
	b.shot("fleet-one-node")

	// Faults show with no reload, even one that is mended at once.
	b.eval(`window.stayed = true`)
	workers := e.processes("worker")
	killProcess(t, workers[1].PID)
	comesToShow(worker(1)+".restarted", "Killed from outside")
	b.awaitText("#fleet-verdict", "1 worker restarted")
	signalProcess(t, workers[2].PID, syscall.SIGSTOP)
	comesToShow(worker(2)+".restarted", "Frozen by a signal")

	// With no supervisor to replace it, a worker stays frozen.
	stopped := []int{e.processes("supervisor")[0].PID, workers[3].PID}
	for _, pid := range stopped {
		freezeProcess(t, pid)
	}
	comesToShow(worker(3)+".frozen", "Frozen: worker 3 on edge")
	b.awaitText("#fleet-verdict h1", "frozen")
	b.shot("fleet-frozen")
	for _, pid := range slices.Backward(stopped) {
		signalProcess(t, pid, syscall.SIGCONT)
	}
	b.until(`window.stayed && !document.querySelector('.layer .frozen')`)

	b.eval(`document.querySelector('.layer-name a').focus()`)
	b.press(kb.Tab + kb.ArrowRight)
	b.awaitText("#seat-tip", "worker 1 on edge")
	b.press(kb.End)
	b.awaitText("#seat-tip", "worker 5 on edge")
	b.press(kb.Escape)
	b.until(`document.querySelector('#seat-tip').hidden`)

	// The picture agrees with the node on the shard, and on who has the same.
	shard, twins := e.shard("www.shop.test"), 0
	for i := range crowdSize {
		if slices.Equal(e.shard(crowdName(i)+".test"), shard) {
			twins++
		}
	}
	showsShard := func(b *tab, selector string) {
		t.Helper()
		b.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(seat => '#' + seat.id).join() === '%s,%s'`, selector, worker(shard[0]), worker(shard[1])))
	}
	b.fill("#choose [name=tenant]", "https://WWW.shop.test/cart")
	b.submit("#choose button")
	showsShard(b, ".layer .chosen")
	b.until(fmt.Sprintf(`location.search === '?tenant=shop' && document.querySelector('.sharers dd b').innerText === '%d'`, twins))
	b.shot("fleet-one-node-shard")
	b.open("/?tenant=%3Cb%3Enone")
	b.awaitText("#missing", "<b>none")

	if out, status := e.cli("quarantine", crowdName(0)); status != 0 {
		t.Fatal(out)
	}
	b.awaitText(".layer .cell", crowdName(0))
	b.awaitText("#home-held", "Quarantined")

	operator, err := wire.NewClient(e.Admin, operatorToken)
	testkit.Check(t, err)
	defer operator.Close()
	token, err := operator.CreateToken(t.Context(), wire.TokenRequest{Tenant: "shop"})
	testkit.Check(t, err)
	own := openConsole(t, e, token.Secret)
	own.open("/?tenant=www.shop.test")
	showsShard(own, ".layer .seat")
	own.awaitText("#fleet-verdict", "Every worker of shop is serving")
	own.shot("fleet-tenant")
	if page := own.eval(`document.querySelector('main').innerHTML`); strings.Contains(page, ">"+crowdName(0)) || strings.Contains(page, "loaded") {
		t.Errorf("a tenant sees others: %s", page)
	}
	own.allow("status of 404")
	own.open("/?tenant=" + crowdName(0))
	own.awaitText("h1", "Not found")

	// A fleet that outgrows a page has its worst first. These nodes report once, and are soon dead.
	joined, err := operator.NodeToken(t.Context(), "many")
	testkit.Check(t, err)
	for i := range 40 {
		report := wire.Report{NodeInfo: wire.NodeInfo{Site: fmt.Sprint("<i>site-", i%20), Stage: 1, Workers: 100, ShardSize: 2}, Workforce: new(wire.Workforce)}
		for index := range report.Workers {
			report.Workforce.Seats = append(report.Workforce.Seats, wire.Seat{Index: index, Health: wire.SeatDown})
		}
		testkit.Check(t, operator.As(joined).Report(t.Context(), fmt.Sprint("n", i), report))
	}
	b.open("/")
	b.awaitText("#pages", "Nodes 1 to 30 of 41, worst first")
	b.awaitText(".site h3", "<i>site-")
	b.submit("[rel=next]")
	b.awaitText("#pages", "Nodes 31 to 41")
	b.awaitText(".site:last-of-type", "edge")
	b.shot("fleet-paged")
	if r := e.api(http.MethodGet, "/?offset=99999999999999999999&site=nowhere", ""); !strings.Contains(r.Text, "No node here") {
		t.Errorf("got %s %s", r.Status, r.Text)
	}
}
