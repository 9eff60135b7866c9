package testkit

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// postgresKeeper runs a server on port $2 with the programs in $1. It does what each
// line of its input says, and cleans up when that ends, however the tests do.
const postgresKeeper = `
bin=$1 port=$2 data=$(mktemp -d /tmp/bulkhead-postgres-XXXXXX) || exit
trap '' INT HUP PIPE
"$bin/initdb" -D "$data" -U bulkhead -A trust -E UTF8 --locale=C --no-sync >/dev/null
while read -r order; do
	if [ "$order" = start ]; then
		"$bin/pg_ctl" -D "$data" -l "$data/log" -W start -o "-h 127.0.0.1 -p $port -k '' -N 400 -B 32MB -F" >/dev/null
	else
		"$bin/pg_ctl" -D "$data" -m fast stop >/dev/null
	fi
	echo $?
done
"$bin/pg_ctl" -D "$data" -m immediate stop >/dev/null 2>&1
rm -rf "$data"
`

// PostgresServer is a throw-away server on loopback.
type PostgresServer struct {
	// URL names its one database, for a superuser who needs no password.
	URL     string
	keeper  *exec.Cmd
	orders  io.WriteCloser
	answers *bufio.Reader
}

var shared struct {
	sync.Mutex
	server *PostgresServer
}

// sharedPostgres starts a server that ends with this process.
func sharedPostgres(t testing.TB) string {
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = startPostgres(t)
	}
	return shared.server.URL
}

// OwnPostgres starts a server for one test, which may stop it.
func OwnPostgres(t testing.TB) *PostgresServer {
	t.Helper()
	server := startPostgres(t)
	t.Cleanup(func() {
		_ = server.orders.Close()
		_ = server.keeper.Wait()
	})
	return server
}

func startPostgres(t testing.TB) *PostgresServer {
	t.Helper()
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	initdb, err := filepath.EvalSymlinks(Program(t, append([]string{"initdb"}, debian...)...))
	Check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	Check(t, listener.Close())

	keeper := exec.Command("sh", "-c", postgresKeeper, "sh", filepath.Dir(initdb), strconv.Itoa(port))
	keeper.Dir, keeper.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	if os.Geteuid() == 0 { // PostgreSQL will not run as root.
		nobody, err := user.Lookup("nobody")
		Check(t, err)
		uid, _ := strconv.ParseUint(nobody.Uid, 10, 32)
		gid, _ := strconv.ParseUint(nobody.Gid, 10, 32)
		keeper.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	orders, err := keeper.StdinPipe()
	Check(t, err)
	answers, err := keeper.StdoutPipe()
	Check(t, err)
	Check(t, keeper.Start())
	server := &PostgresServer{
		URL:    fmt.Sprintf("postgres://bulkhead@127.0.0.1:%d/postgres?sslmode=disable", port),
		keeper: keeper, orders: orders, answers: bufio.NewReader(answers),
	}
	server.Start(t)
	return server
}

// Start starts a server that has been stopped, and waits until it answers.
func (s *PostgresServer) Start(t testing.TB) {
	t.Helper()
	s.order(t, "start")
	Eventually(t, "PostgreSQL answers", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		conn, err := pgx.Connect(ctx, s.URL)
		return err == nil && conn.Close(ctx) == nil
	})
}

// Stop ends every session and stops the server.
func (s *PostgresServer) Stop(t testing.TB) {
	t.Helper()
	s.order(t, "stop")
}

func (s *PostgresServer) order(t testing.TB, order string) {
	t.Helper()
	_, err := fmt.Fprintln(s.orders, order)
	Check(t, err)
	if status, _ := s.answers.ReadString('\n'); status != "0\n" {
		t.Fatalf("could not %s PostgreSQL: pg_ctl's status is %q", order, status)
	}
}
