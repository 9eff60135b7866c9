package translate

import "github.com/bulkhead/bulkhead/internal/tenant"

// quotas carries to the image the limits that workers enforce.
func (t *translation) quotas(limits *tenant.Limits) {
	if limits == nil {
		return
	}
	if limits.Memory < 0 || limits.Memory > tenant.MaxSize {
		t.fail("limits.memory", "memory cannot be %s; use up to %s, or leave it out", limits.Memory, tenant.MaxSize)
	}
	t.out.RequestsPerSecond, t.out.Connections = uint32(limits.RequestsPerSecond), uint32(limits.Connections)
	t.out.Memory, t.out.Cache = int64(limits.Memory), int64(limits.Cache)
}
