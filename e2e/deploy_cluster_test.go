package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// cluster is a Kubernetes API server and its etcd. It has no controllers and no kubelet.
type cluster struct {
	t                  *testing.T
	folder, url, token string
	client             *http.Client
}

const clusterConfig = `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": "ca.pem"}}],
"users": [{"name": "test", "user": {"token": %q}}]}`

func startCluster(t *testing.T) *cluster {
	t.Helper()
	etcd, server := testkit.Program(t, "etcd"), testkit.Program(t, "kube-apiserver")
	testkit.Program(t, "kubectl")
	ip, ports, authority := machineIP(), portMap{}, testkit.NewAuthority(t)
	pair := authority.Issue(t, ip)
	c := &cluster{t: t, folder: t.TempDir(), url: "https://" + ports.at(t, ip, "api"), token: rand.Text()}
	c.client = &http.Client{Timeout: testkit.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority.Pool()}}}
	for name, text := range map[string]string{
		"ca.pem": authority.Cert, "cert.pem": pair.Cert, "key.pem": pair.Key,
		"tokens": c.token + ",test,1,system:masters\n", "config": fmt.Sprintf(clusterConfig, c.url, c.token),
	} {
		testkit.Check(t, os.WriteFile(filepath.Join(c.folder, name), []byte(text), 0o600))
	}

	store, peer := "http://"+ports.at(t, ip, "store"), "http://"+ports.at(t, ip, "peer")
	c.daemon(etcd, "--data-dir=etcd", "--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	ended := c.daemon(server, "--etcd-servers="+store, "--bind-address="+ip, "--secure-port="+ports["api"],
		"--advertise-address="+ip, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file=cert.pem", "--tls-private-key-file=key.pem", "--token-auth-file=tokens", "--anonymous-auth=false",
		"--service-account-issuer=test", "--service-account-key-file=cert.pem", "--service-account-signing-key-file=key.pem",
		// A controller would make each namespace's account.
		"--disable-admission-plugins=ServiceAccount",
		// Each group costs time to start and to describe.
		"--runtime-config=autoscaling/v1=false,autoscaling/v2=false,batch/v1=false,certificates.k8s.io/v1=false,"+
			"resource.k8s.io/v1=false,events.k8s.io/v1=false",
		"--feature-gates=PodTopologyLabelsAdmission=true", "--watch-cache=false", "--enable-priority-and-fairness=false")
	// It needs seconds of processor time to start, which a busy machine is slow to give.
	for deadline := time.After(10 * testkit.Patience); !c.ready(); {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ended:
			t.Fatal("kube-apiserver ended")
		case <-deadline:
			t.Fatal("gave up waiting for kube-apiserver")
		}
	}
	return c
}

func (c *cluster) daemon(program string, args ...string) (ended <-chan struct{}) {
	cmd, log, done := exec.Command(program, args...), new(output), make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.folder, []string{"GOGC=400"}, log, log
	testkit.Check(c.t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(done)
	}()
	c.t.Cleanup(func() {
		select {
		case <-done:
			c.t.Errorf("%s ended:\n%s", program, log)
		default:
			_ = cmd.Process.Kill()
			<-done
		}
	})
	return done
}

func (c *cluster) send(method, path string, body any) (*http.Response, error) {
	text, err := json.Marshal(body)
	testkit.Check(c.t, err)
	request, err := http.NewRequest(method, c.url+path, bytes.NewReader(text))
	testkit.Check(c.t, err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	return c.client.Do(request)
}

func (c *cluster) ready() bool {
	response, err := c.send(http.MethodGet, "/readyz", nil)
	return err == nil && readReply(c.t, response, nil).StatusCode == http.StatusOK
}

func (c *cluster) post(path string, object any) reply {
	c.t.Helper()
	response, err := c.send(http.MethodPost, path+"?fieldValidation=Strict", object)
	return readReply(c.t, response, err)
}

func (c *cluster) create(path string, object any) {
	c.t.Helper()
	if r := c.post(path, object); r.StatusCode != http.StatusCreated {
		c.t.Fatalf("POST %s: %s\n%s", path, r.Status, r.Text)
	}
}

func (c *cluster) read(path string, into any) {
	c.t.Helper()
	response, err := c.send(http.MethodGet, path, nil)
	r := readReply(c.t, response, err)
	if r.StatusCode != http.StatusOK {
		c.t.Fatalf("GET %s: %s\n%s", path, r.Status, r.Text)
	}
	testkit.Check(c.t, json.Unmarshal([]byte(r.Text), into))
}

func (c *cluster) kubectl(input string, args ...string) string {
	c.t.Helper()
	cmd := exec.Command("kubectl", args...)
	cmd.Stdin, cmd.Env = strings.NewReader(input), []string{"HOME=" + c.folder, "KUBECONFIG=" + filepath.Join(c.folder, "config"), "GOGC=400"}
	return outputOf(c.t, cmd)
}

// apply renders a folder of deploy/kubernetes, and fails at an unknown field or any
// warning, such as that of a template which the namespace's profile would refuse.
func (c *cluster) apply(folder string, flags ...string) {
	c.t.Helper()
	rendered := c.kubectl("", "kustomize", "../deploy/kubernetes/"+folder)
	c.kubectl(rendered, append([]string{"apply", "--server-side", "--validate=strict", "--warnings-as-errors", "-f", "-"}, flags...)...)
}
