package tunnel

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// What one hub takes.
const (
	MaxConnectorsPerTunnel = 32
	MaxConnectorsPerTenant = 256
	MaxStreamsPerTenant    = 8192
)

// HubOptions are a hub's settings.
type HubOptions struct {
	// Key is the node's, which connectors learn from control.
	Key       ed25519.PrivateKey
	Authority Authority
	Logger    *slog.Logger
	// Changed, if set, is called when a tunnel's connector joins, says that it is stopping,
	// falls silent or is lost: for a loss, before its streams fail. It must not block.
	Changed func(Name)
}

// Hub is a node's end of all tunnels. It is safe for concurrent use.
type Hub struct {
	options HubOptions
	tls     *tls.Config
	started time.Time
	held    atomic.Int64
	// logs rations the lines that connectors and strangers can cause.
	logs, strangerLogs *rate.Limiter

	mu        sync.Mutex
	tunnels   map[Name]*tunnel
	tenants   map[Name]*tenant
	dismissed bool
	// joined is closed when a connector does, and is nil while nobody waits for that.
	joined chan struct{}
}

// tunnel stays for rejoinWithin after its last member. Its fields are under the hub's lock.
type tunnel struct {
	members []*member
	// lost is when a member last ended for no known reason.
	lost time.Time
	// turn is where the next choice among equals begins.
	turn int
}

// tenant is what one owner's tunnels share. The counts are under the hub's lock.
type tenant struct {
	*account
	members, streams int
}

func (n Name) owner() Name { return Name{Tenant: n.Tenant, Lineage: n.Lineage} }

// member is a connector, as a hub has it.
type member struct {
	*session
	name    Name
	tenant  *tenant
	token   string
	address string
	since   time.Time

	// These are under the hub's lock. down is whether its origin was at the last try, and
	// others go first until shunned.
	load          int
	leaving, down bool
	shunned       time.Time
}

// NewHub returns a hub with no connectors.
func NewHub(options HubOptions) (*Hub, error) {
	config, err := hubTLS(options.Key)
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Changed == nil {
		options.Changed = func(Name) {}
	}
	return &Hub{
		options: options, tls: config, started: time.Now(), tunnels: map[Name]*tunnel{}, tenants: map[Name]*tenant{},
		logs: rate.NewLimiter(10, 1000), strangerLogs: rate.NewLimiter(rate.Every(10*time.Second), 1),
	}, nil
}

// Serve takes a connection whose ClientHello is still unread, and returns when it has ended.
// The caller bounds the connections whose token is still unknown. To learn when it is known,
// conn may have a method Admit(Name) bool, which refuses the connector by returning false.
func (h *Hub) Serve(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(helloWithin))
	secure := tls.Server(conn, h.tls)
	var said hello
	if readMessage(secure, &said) != nil {
		return
	}
	m, refused := h.admit(conn, secure, said)
	if refused != "" {
		if refused != refusedLeaving && h.strangerLogs.Allow() {
			h.options.Logger.Warn("refused a connector", "from", conn.RemoteAddr(), "reason", string(refused))
		}
		_, _ = secure.Write(encodeMessage(answer{Version: version, Refusal: refused}))
		return
	}
	h.options.Changed(m.name)
	h.log(m, "a connector has joined")
	// A Review since the first look would have missed it.
	h.review(m)
	m.beat()
	<-m.ctx.Done()
	h.log(m, "a connector has left", "reason", context.Cause(m.ctx))
	_ = m.mux.Close()
}

func (h *Hub) log(m *member, message string, more ...any) {
	if h.logs.Allow() {
		h.options.Logger.Info(message, append([]any{"tenant", m.name.Tenant, "tunnel", m.name.Tunnel, "from", m.address}, more...)...)
	}
}

func (h *Hub) admit(conn net.Conn, secure *tls.Conn, said hello) (*member, refusal) {
	if said.Version < 1 {
		return nil, refusedVersion
	}
	name, err := h.options.Authority(said.Token)
	if err != nil {
		return nil, refusedToken
	}
	if door, ok := conn.(interface{ Admit(Name) bool }); ok && !door.Admit(name) {
		return nil, refusedFull
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	t, owner := cmp.Or(h.tunnels[name], new(tunnel)), h.tenants[name.owner()]
	if owner == nil {
		owner = &tenant{account: newAccount(&h.held)}
	}
	switch {
	case h.dismissed:
		return nil, refusedLeaving
	case len(t.members) >= MaxConnectorsPerTunnel || owner.members >= MaxConnectorsPerTenant:
		return nil, refusedFull
	}
	_ = conn.SetDeadline(time.Time{})
	m := &member{name: name, tenant: owner, token: said.Token, address: conn.RemoteAddr().String(), since: time.Now()}
	m.session = newSession(sessionOptions{
		conn: secure, socket: conn, account: owner.account, greeting: encodeMessage(answer{Version: version}),
		onLeaving: sync.OnceFunc(func() { h.retire(m) }), onQuiet: func() { h.options.Changed(name) }, onEnd: func() { h.remove(m) },
	})
	t.members, owner.members = append(t.members, m), owner.members+1
	h.tunnels[name], h.tenants[name.owner()] = t, owner
	if h.joined != nil {
		close(h.joined)
		h.joined = nil
	}
	return m, ""
}

// retire gives a member no more streams.
func (h *Hub) retire(m *member) {
	defer h.options.Changed(m.name)
	h.mu.Lock()
	defer h.mu.Unlock()
	m.leaving = true
}

func (h *Hub) remove(m *member) {
	defer h.options.Changed(m.name)
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.tunnels[m.name]
	t.members = slices.DeleteFunc(t.members, func(other *member) bool { return other == m })
	if !m.leaving {
		t.lost = time.Now()
	}
	m.tenant.members--
	time.AfterFunc(rejoinWithin, func() { h.tidy(m.name) })
}

func (h *Hub) tidy(name Name) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t := h.tunnels[name]; t != nil && len(t.members) == 0 && time.Since(t.lost) >= rejoinWithin {
		delete(h.tunnels, name)
	}
	h.tidyTenant(name)
}

// tidyTenant keeps an account for as long as a stream may hold something on it.
func (h *Hub) tidyTenant(name Name) {
	if owner := h.tenants[name.owner()]; owner != nil && owner.members == 0 && owner.streams == 0 {
		delete(h.tenants, name.owner())
	}
}
