package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// TestKubernetes follows docs/deployment.md, with one pod of each workload.
func TestKubernetes(t *testing.T) {
	t.Parallel()
	dependOnDeploy(t)
	database := testkit.Postgres(t)
	n := &podNetwork{
		cluster: startCluster(t), ports: portMap{}, origins: map[string]string{"shop:3000": privateServer(t)},
		outside: map[string]string{
			"control.example.com": "bulkhead/bulkhead-control", "192.0.2.53": "bulkhead/bulkhead-dns",
			"192.0.2.10": "bulkhead/bulkhead-edge", "198.51.100.10": "bulkhead-standby/bulkhead-edge",
		},
	}
	n.addMachines()
	n.apply("examples/overlay")
	n.apply("examples/standby")
	n.apply("examples/connector", "--namespace=bulkhead")
	pods := n.admitAll()
	control, canary, main := pods["bulkhead/control"], pods["bulkhead/node-canary"], pods["bulkhead/node-main"]
	server, connector, standby := pods["bulkhead/dns"], pods["bulkhead/connector"], pods["bulkhead-standby/node-main"]

	n.createSecret("bulkhead", []string{"BULKHEAD_DATABASE=" + database}, "control")
	control.run()
	control.awaitPodProbes()
	control.Admin = control.address("admin")
	inControl := control.execVariables()
	n.createSecret("bulkhead", inControl, "site", "ams")
	checkControlsName(t, main, control)
	for _, p := range []*pod{canary, main, server} {
		p.run()
	}
	for _, p := range []*pod{canary, main, server} {
		p.awaitPodProbes()
	}
	checkPodsPlaces(t, control, canary, main)

	origin := newRawOrigin(t)
	tenants := filepath.Join(t.TempDir(), "tenants.yaml")
	testkit.Check(t, os.WriteFile(tenants, []byte(scriptedTenant("scripted")+proxying("slow", origin.URL)+proxying("shop", "tunnel://office")), 0o600))
	runWith(t, inControl, binary, "apply", tenants)
	main.HTTP, main.HTTPS, main.Data = n.through("bulkhead", "bulkhead-edge", "80"), n.through("bulkhead", "bulkhead-edge", "443"), control.root+"/var/lib/bulkhead"
	main.comesToSay("scripted.test", "scripted")
	main.says("scripted.test", "scripted")
	awaitResolved(t, n.through("bulkhead", "bulkhead-dns", "53"), "shop.edge.example.com", main.ip)
	canary.HTTP, canary.HTTPS, canary.Data = canary.address("http"), canary.address("https"), main.Data
	canary.comesToSay("scripted.test", "scripted")
	canaryEnds := canary.checkDrain(origin) // its delay passes meanwhile

	n.createSecret("bulkhead", inControl, "connector", "shop", "office")
	connector.run()
	connector.awaitPodProbes()
	main.comesToSay("shop.test", "private")
	n.createSecret("bulkhead-standby", inControl, "site", "standby")
	standby.run()
	standby.awaitPodProbes()

	reader := strings.TrimSpace(runWith(t, inControl, binary, "token", "create", "prometheus", "--scope", "read-only"))
	checkMonitoring(t, reader, control, main, server)
	// The other nodes differ from the canary only in their variables.
	for _, ends := range []func(){server.stop(), connector.stop(), canaryEnds} {
		ends()
	}
	control.leave()
}

// admitAll admits a pod of each workload, and returns them by namespace and short name.
func (n *podNetwork) admitAll() map[string]*pod {
	var deployments, sets struct{ Items []kubeWorkload }
	n.read("/apis/apps/v1/deployments", &deployments)
	n.read("/apis/apps/v1/statefulsets", &sets)
	pods := map[string]*pod{}
	for _, w := range append(deployments.Items, sets.Items...) {
		p := n.admit(w)
		pods[w.Metadata.Namespace+"/"+strings.TrimPrefix(w.Metadata.Name, "bulkhead-")] = p
		n.checkWorkload(w, p)
	}
	return pods
}

func (n *podNetwork) checkWorkload(w kubeWorkload, p *pod) {
	t, name := n.t, w.Metadata.Name
	same(t, name+" has a spare", w.Spec.Replicas >= 2, true)
	same(t, name+" gets Services' variables", p.Spec.EnableServiceLinks, false)
	same(t, name+" has a read-only root", p.container().SecurityContext.ReadOnlyRootFilesystem, true)
	spread := p.Spec.TopologySpreadConstraints[0]
	same(t, name+" is spread over zones", spread.TopologyKey == zoneLabel && spread.LabelSelector.MatchLabels.selects(p.Metadata), true)

	var budgets struct {
		Items []struct {
			Spec struct{ Selector kubeSelector }
		}
	}
	n.read("/apis/policy/v1/namespaces/"+w.Metadata.Namespace+"/poddisruptionbudgets", &budgets)
	count := 0
	for _, budget := range budgets.Items {
		if budget.Spec.Selector.MatchLabels.selects(p.Metadata) {
			count++
		}
	}
	same(t, "the budgets of "+name, count, 1) // a pod with two cannot be evicted

	asRoot := w.firstPod()
	asRoot["spec"].(map[string]any)["securityContext"].(map[string]any)["runAsUser"] = 0
	holds(t, n.post(podsPath(w.Metadata.Namespace), asRoot).Text, "violates PodSecurity", "restricted", "runAsUser=0")
}

func (n *podNetwork) createSecret(namespace string, env []string, args ...string) {
	n.t.Helper()
	n.kubectl(runWith(n.t, env, "../deploy/kubernetes/secrets.sh", args...), "create", "--namespace", namespace, "-f", "-")
}

// kubectlExec stands for `kubectl exec`, which needs a kubelet.
const kubectlExec = `#!/bin/sh
[ "$1 $2 $3 $4 $5" = "--namespace bulkhead exec deployment/bulkhead-control --" ] || exit 1
shift 5
if [ "$1" = cat ]; then exec cat "$POD_ROOT$2"; fi
exec "$@"
`

// execVariables are those with which a command runs as if in control's container.
func (p *pod) execVariables() []string {
	tools := p.t.TempDir()
	testkit.Check(p.t, os.Symlink(binary, filepath.Join(tools, "bulkhead")))
	// Another process writes it, so that no child of this one holds it open for writing.
	runWith(p.t, nil, "sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, filepath.Join(tools, "kubectl"), kubectlExec)
	return append(slices.Clone(p.Cmd.Env), "PATH="+tools+":"+os.Getenv("PATH"), "POD_ROOT="+p.root, "BULKHEAD_ADMIN="+p.Admin)
}

// checkControlsName makes up for the mapping of names: control's certificate must hold
// those by which a cluster's pods, and the examples, would really ask for it.
func checkControlsName(t *testing.T, node, control *pod) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(node.secret("bulkhead-site", "control-ca.pem")))
	plain, _ := node.variables()
	inside, err := url.Parse(plain["BULKHEAD_CONTROL"])
	testkit.Check(t, err)
	for _, name := range []string{inside.Hostname(), "control.example.com"} {
		testkit.Check(t, tls.Client(dial(t, control.Admin), &tls.Config{RootCAs: roots, ServerName: name}).Handshake())
	}
}

// checkPodsPlaces requires control to know each node as its pod was placed. nodes are in order of stage.
func checkPodsPlaces(t *testing.T, control *pod, nodes ...*pod) {
	token := control.secret("bulkhead-control", "token")
	client, err := wire.NewClient(control.Admin, token)
	testkit.Check(t, err)
	defer client.Close()
	var live []wire.NodeStatus
	testkit.Eventually(t, "the nodes are live", func() bool {
		status, err := client.Status(t.Context())
		testkit.Check(t, err)
		live = slices.DeleteFunc(status.Nodes, func(n wire.NodeStatus) bool { return n.State != "live" })
		return len(live) == len(nodes)
	})
	for stage, p := range nodes {
		got := live[stage]
		same(t, "the node's place", fmt.Sprintln(got.Name, got.Stage, got.Site, got.Zone, got.Peer, got.PublicIP),
			fmt.Sprintln(p.Metadata.Name+".ams", stage, "ams", p.Spec.NodeName, p.address("peer"), nodes[len(nodes)-1].ip))
	}
}

// flagTime returns the duration that the container's arguments give a flag.
func (p *pod) flagTime(flag string) time.Duration {
	_, rest, _ := strings.Cut(strings.Join(p.container().Args, " ")+" ", flag+"=")
	value, _, _ := strings.Cut(rest, " ")
	duration, err := time.ParseDuration(value)
	testkit.Check(p.t, err)
	return duration
}

func (p *pod) grace() time.Duration {
	return time.Duration(p.Spec.TerminationGracePeriodSeconds) * time.Second
}

// stop sends SIGTERM. The function that it returns requires a clean end within the grace period.
func (p *pod) stop() (ends func()) {
	signalProcess(p.t, p.Cmd.Process.Pid, syscall.SIGTERM)
	inTime := make(chan bool, 1)
	go func() {
		select {
		case <-p.Silent:
			inTime <- true
		case <-time.After(p.grace()):
			inTime <- false
		}
	}()
	return func() {
		if !<-inTime {
			p.t.Fatalf("%s has outlived its grace period", p.Metadata.Name)
		}
		same(p.t, "the status of "+p.Metadata.Name, p.finish(), 0)
	}
}

// checkDrain is stop for a node, with a request in flight.
func (p *pod) checkDrain(origin *rawOrigin) (ends func()) {
	if longest := p.flagTime("--drain-delay") + p.flagTime("--drain-timeout") + stopMargin; longest > p.grace() {
		p.t.Errorf("a node may take %v to stop, and is killed after %v", longest, p.grace())
	}
	held := p.holdRequest("slow.test", origin)
	ends = p.stop()
	testkit.Eventually(p.t, "the node is unready", func() bool {
		return statusOf(p.probeURL(p.container().ReadinessProbe)) == http.StatusServiceUnavailable
	})
	same(p.t, "the liveness of a draining node", statusOf(p.probeURL(p.container().LivenessProbe)), http.StatusOK)
	p.says("scripted.test", "scripted")
	held.complete()
	return ends
}
