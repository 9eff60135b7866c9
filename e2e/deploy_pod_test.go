package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

const zoneLabel = "topology.kubernetes.io/zone"

var podZones = []string{"zone-a", "zone-b", "zone-c"}

// podNetwork does for a cluster what its controllers, kubelets and network would, on
// loopback: each pod has an address there, and a folder that stands for its root.
type podNetwork struct {
	*cluster
	ports portMap
	pods  []*pod
	// outside maps the names and addresses by which the examples reach a Service, to its
	// NAMESPACE/NAME. origins maps those of tenants' own servers, to real ones.
	outside, origins map[string]string
}

// pod is a workload's first. Its edge is nil until it has been started.
type pod struct {
	kubePod
	*edge
	network  *podNetwork
	ip, root string
}

func podsPath(namespace string) string { return "/api/v1/namespaces/" + namespace + "/pods" }

// firstPod is the pod that a controller would make of a workload.
func (w kubeWorkload) firstPod() map[string]any {
	var spec map[string]any
	_ = json.Unmarshal(w.Spec.Template.Spec, &spec) // it has been decoded once
	volumes, _ := spec["volumes"].([]any)
	for _, claim := range w.Spec.VolumeClaimTemplates {
		volumes = append(volumes, map[string]any{"name": claim.Metadata.Name, "persistentVolumeClaim": map[string]any{"claimName": "data-0"}})
	}
	spec["volumes"], spec["subdomain"] = volumes, w.Spec.ServiceName
	return map[string]any{"metadata": map[string]any{"name": w.Metadata.Name + "-0", "labels": w.Spec.Template.Metadata.Labels}, "spec": spec}
}

// addMachines makes one in each zone, and names it so. Admission reads them from a cache,
// so this comes well before the first pod.
func (n *podNetwork) addMachines() {
	for _, zone := range podZones {
		n.create("/api/v1/nodes", map[string]any{"metadata": map[string]any{"name": zone, "labels": kubeLabels{zoneLabel: zone}}})
	}
}

// admit creates a workload's first pod, and binds it to the next machine.
func (n *podNetwork) admit(w kubeWorkload) *pod {
	n.t.Helper()
	path, name, machine := podsPath(w.Metadata.Namespace), w.Metadata.Name+"-0", podZones[len(n.pods)%len(podZones)]
	n.create(path, w.firstPod())
	n.create(path+"/"+name+"/binding", map[string]any{"metadata": map[string]any{"name": name}, "target": map[string]any{"kind": "Node", "name": machine}})
	p := &pod{network: n, ip: machineIP(), root: machineRoot(n.t)}
	n.read(path+"/"+name, &p.kubePod)
	n.pods = append(n.pods, p)
	return p
}

func (p *pod) container() kubeContainer { return p.Spec.Containers[0] }

func (p *pod) readObject(kind, name string, into any) {
	p.network.t.Helper()
	p.network.read("/api/v1/namespaces/"+p.Metadata.Namespace+"/"+kind+"/"+name, into)
}

func (p *pod) secret(name, key string) string {
	p.network.t.Helper()
	var secret struct{ Data map[string][]byte }
	if p.readObject("secrets", name, &secret); secret.Data[key] == nil {
		p.network.t.Fatalf("the Secret %s has no %s", name, key)
	}
	return string(secret.Data[key])
}

// address returns where a named port of the container is.
func (p *pod) address(port string) string {
	for _, each := range p.container().Ports {
		if each.Name == port {
			return p.network.ports.at(p.network.t, p.ip, each.ContainerPort.String())
		}
	}
	p.network.t.Fatalf("%s has no port %q", p.Metadata.Name, port)
	return ""
}

func (p *pod) probeURL(probe *kubeProbe) string {
	return "http://" + p.address(probe.HTTPGet.Port) + probe.HTTPGet.Path
}

// behind returns the last pod that a Service selects, which stands for all of them.
func (n *podNetwork) behind(namespace, name string) (*pod, kubeService) {
	var service kubeService
	n.read("/api/v1/namespaces/"+namespace+"/services/"+name, &service)
	for _, p := range slices.Backward(n.pods) {
		if p.Metadata.Namespace == namespace && service.Spec.Selector.selects(p.Metadata) {
			return p, service
		}
	}
	n.t.Fatalf("the Service %s selects no pod", name)
	return nil, service
}

// through returns where a port of a Service leads.
func (n *podNetwork) through(namespace, name, port string) string {
	target, service := n.behind(namespace, name)
	for _, each := range service.Spec.Ports {
		if each.Port.String() == port {
			return target.address(each.TargetPort)
		}
	}
	n.t.Fatalf("the Service %s has no port %s", name, port)
	return ""
}

var (
	podAddress   = regexp.MustCompile(`(\[[\d.]+\]|[\w.-]*):(\d+)|\d+\.\d+\.\d+\.\d+`)
	podReference = regexp.MustCompile(`\$\(\w+\)`)
)

// local moves the paths and addresses in an argument or a variable to this machine.
// An address that it does not know fails the test, so none is ever dialled.
func (p *pod) local(text string) string {
	n := p.network
	text = podAddress.ReplaceAllStringFunc(text, func(address string) string {
		host, port, hasPort := strings.Cut(address, ":")
		host = strings.Trim(host, "[]")
		namespace, service, isOutside := strings.Cut(n.outside[host], "/")
		switch {
		case n.origins[address] != "":
			return n.origins[address]
		case address == p.ip:
			return address
		case host == p.Metadata.Name+"."+p.Spec.Subdomain:
			n.behind(p.Metadata.Namespace, p.Spec.Subdomain)
			fallthrough
		case host == "" || host == p.ip:
			return n.ports.at(n.t, p.ip, port)
		case !isOutside:
			namespace, service = p.Metadata.Namespace, host
		}
		if hasPort {
			return n.through(namespace, service, port)
		}
		target, _ := n.behind(namespace, service)
		return target.ip
	})
	for _, mount := range p.container().VolumeMounts {
		text = strings.Replace(text, "="+mount.MountPath, "="+p.root+mount.MountPath, 1)
	}
	return text
}

// variables returns the container's, and apart from them those that are secret.
func (p *pod) variables() (plain, secret map[string]string) {
	plain, secret = map[string]string{}, map[string]string{}
	for _, source := range p.container().EnvFrom {
		p.readObject("configmaps", source.ConfigMapRef.Name, &struct{ Data *map[string]string }{&plain})
	}
	fields := map[string]string{"metadata.name": p.Metadata.Name, "status.podIP": p.ip}
	for name, value := range p.Metadata.Labels {
		fields["metadata.labels['"+name+"']"] = value
	}
	for _, variable := range p.container().Env {
		if from := variable.ValueFrom.SecretKeyRef; from.Name != "" {
			secret[variable.Name] = p.secret(from.Name, from.Key)
		} else if from := variable.ValueFrom.ConfigMapKeyRef; from.Name != "" {
			var settings struct{ Data map[string]string }
			p.readObject("configmaps", from.Name, &settings)
			plain[variable.Name] = settings.Data[from.Key]
		} else if plain[variable.Name] = fields[variable.ValueFrom.FieldRef.FieldPath]; plain[variable.Name] == "" {
			p.network.t.Fatalf("%s has no value for %s", p.Metadata.Name, variable.Name)
		}
	}
	return plain, secret
}

// mount makes the volumes, which belong to root and to the pod's fsGroup.
func (p *pod) mount() {
	t, group := p.network.t, p.Spec.SecurityContext.FSGroup
	for _, mount := range p.container().VolumeMounts {
		folder := p.root + mount.MountPath
		ownedFolder(t, folder, 0o775, 0, group)
		for _, volume := range p.Spec.Volumes {
			if volume.Name != mount.Name || volume.Secret == nil {
				continue
			}
			for _, item := range volume.Secret.Items {
				path := filepath.Join(folder, item.Path)
				testkit.Check(t, os.WriteFile(path, []byte(p.secret(volume.Secret.SecretName, item.Key)), 0o600))
				setOwner(t, path, os.FileMode(volume.Secret.DefaultMode), 0, group)
			}
			setOwner(t, folder, 0o755, 0, group)
		}
	}
}

// run starts the binary with the container's user, arguments and variables.
func (p *pod) run() {
	p.network.t.Helper()
	p.mount()
	plain, secret := p.variables()
	var args, env []string
	for _, arg := range p.container().Args {
		args = append(args, p.local(podReference.ReplaceAllStringFunc(arg, func(name string) string {
			if value, ok := plain[strings.Trim(name, "$()")]; ok {
				return value
			}
			p.network.t.Fatalf("%s has no variable for %s", p.Metadata.Name, name)
			return ""
		})))
	}
	for name, value := range plain {
		env = append(env, p.local(name+"="+value))
	}
	for name, value := range secret {
		env = append(env, name+"="+value)
	}
	p.edge = startUnprivileged(p.network.t, p.root, p.Spec.SecurityContext.RunAsUser, "", args, env)
}

func (p *pod) awaitPodProbes() {
	p.t.Helper()
	c := p.container()
	for _, probe := range []*kubeProbe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe} {
		if probe != nil {
			p.awaitOK(p.probeURL(probe))
		}
	}
}
