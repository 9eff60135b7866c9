package e2e

import "encoding/json"

// These are the parts of Kubernetes' objects that the tests read.

type kubeMeta struct {
	Name, Namespace string
	Labels          map[string]string
}

// kubeWorkload is a Deployment or a StatefulSet.
type kubeWorkload struct {
	Metadata kubeMeta
	Spec     struct {
		Replicas    int
		ServiceName string
		Template    struct {
			Metadata kubeMeta
			Spec     json.RawMessage
		}
		VolumeClaimTemplates []struct{ Metadata kubeMeta }
	}
}

type kubePod struct {
	Metadata kubeMeta
	Spec     struct {
		NodeName, Subdomain           string
		EnableServiceLinks            bool
		TerminationGracePeriodSeconds int
		SecurityContext               struct{ RunAsUser, FSGroup int }
		TopologySpreadConstraints     []struct {
			TopologyKey   string
			LabelSelector kubeSelector
		}
		Containers []kubeContainer
		Volumes    []struct {
			Name   string
			Secret *struct {
				SecretName  string
				DefaultMode uint32
				Items       []struct{ Key, Path string }
			}
		}
	}
}

type kubeContainer struct {
	Args    []string
	EnvFrom []struct{ ConfigMapRef struct{ Name string } }
	Env     []struct {
		Name      string
		ValueFrom struct {
			FieldRef                      struct{ FieldPath string }
			SecretKeyRef, ConfigMapKeyRef struct{ Name, Key string }
		}
	}
	Ports []struct {
		Name          string
		ContainerPort json.Number
	}
	StartupProbe, ReadinessProbe, LivenessProbe *kubeProbe
	SecurityContext                             struct{ ReadOnlyRootFilesystem bool }
	VolumeMounts                                []struct{ Name, MountPath string }
}

type kubeProbe struct {
	HTTPGet struct{ Path, Port string }
}

type kubeService struct {
	Spec struct {
		Selector kubeLabels
		Ports    []struct {
			Port       json.Number
			TargetPort string
		}
	}
}

type kubeSelector struct{ MatchLabels kubeLabels }

type kubeLabels map[string]string

func (l kubeLabels) selects(object kubeMeta) bool {
	for name, value := range l {
		if object.Labels[name] != value {
			return false
		}
	}
	return len(l) > 0
}
