package e2e

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	interop "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// grpcMirror sends back payloads, and fails with any status that it is asked to.
type grpcMirror struct {
	interop.UnimplementedTestServiceServer
	// ends maps the name in a stream's metadata to a channel for the error that ended it.
	ends sync.Map
}

func askedStatus(asked *interop.EchoStatus) error {
	return status.Error(codes.Code(asked.GetCode()), asked.GetMessage())
}

func (*grpcMirror) UnaryCall(ctx context.Context, request *interop.SimpleRequest) (*interop.SimpleResponse, error) {
	sent, _ := metadata.FromIncomingContext(ctx)
	_ = grpc.SetTrailer(ctx, metadata.MD{"note-bin": sent.Get("note-bin")})
	return &interop.SimpleResponse{Payload: request.GetPayload()}, askedStatus(request.GetResponseStatus())
}

func (m *grpcMirror) FullDuplexCall(stream interop.TestService_FullDuplexCallServer) error {
	for err := stream.SendHeader(metadata.Pairs("greeting", "hello")); ; {
		var request *interop.StreamingOutputCallRequest
		if err == nil {
			request, err = stream.Recv()
		}
		switch {
		case errors.Is(err, io.EOF):
			stream.SetTrailer(metadata.Pairs("farewell", "bye"))
			return nil
		case err != nil:
			for _, name := range metadata.ValueFromIncomingContext(stream.Context(), "name") {
				if end, ok := m.ends.Load(name); ok {
					end.(chan error) <- err
				}
			}
			return err
		case request.GetResponseStatus() != nil:
			return askedStatus(request.GetResponseStatus())
		}
		err = stream.Send(&interop.StreamingOutputCallResponse{Payload: request.GetPayload()})
	}
}

func (m *grpcMirror) listen(t *testing.T, options ...grpc.ServerOption) net.Addr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	server := grpc.NewServer(options...)
	interop.RegisterTestServiceServer(server, m)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr()
}

func (v visit) dialGRPC(t *testing.T) (context.Context, interop.TestServiceClient) {
	conn, err := grpc.NewClient("passthrough:///"+v.edge.HTTPS, grpc.WithNoProxy(), grpc.WithAuthority(v.host),
		grpc.WithTransportCredentials(visitCredentials{credentials.NewTLS(v.tlsConfig()), v}))
	testkit.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	t.Cleanup(cancel)
	return ctx, interop.NewTestServiceClient(conn)
}

// visitCredentials let the name in the handshake differ from the calls' authority.
type visitCredentials struct {
	credentials.TransportCredentials
	visit visit
}

func (visitCredentials) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}

func (c visitCredentials) ClientHandshake(ctx context.Context, _ string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return c.TransportCredentials.ClientHandshake(ctx, c.visit.tlsConfig().ServerName, conn)
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	root, origin := testkit.NewAuthority(t), new(grpcMirror)
	pair := root.Issue(t, "127.0.0.1")
	s := startEstate(t, map[string]string{
		"h2c": fmt.Sprintf(`origins: "h2c://%s"`, origin.listen(t)),
		"tls": fmt.Sprintf(`origins: {url: "https://%s", ca: %q}`, origin.listen(t, grpc.Creds(credentials.NewServerTLSFromCert(&pair.TLS))), root.Cert),
	})
	each := func(name string, test func(context.Context, *testing.T, interop.TestServiceClient)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, tenant := range []string{"h2c", "tls"} {
				s.visitAll(t, tenant, http2Ways, func(t *testing.T, v visit) {
					ctx, client := v.dialGRPC(t)
					test(ctx, t, client)
				})
			}
		})
	}
	// talk opens a stream, and holds a conversation that needs both directions at once.
	talk := func(ctx context.Context, t *testing.T, client interop.TestServiceClient) interop.TestService_FullDuplexCallClient {
		stream, err := client.FullDuplexCall(ctx)
		testkit.Check(t, err)
		header, err := stream.Header()
		same(t, "the header, before any message", fmt.Sprint(header.Get("greeting"), err), "[hello] <nil>")
		for _, word := range []string{"one", "", "three"} {
			testkit.Check(t, stream.Send(&interop.StreamingOutputCallRequest{Payload: &interop.Payload{Body: []byte(word)}}))
			response, err := stream.Recv()
			testkit.Check(t, err)
			same(t, "message", string(response.GetPayload().GetBody()), word)
		}
		return stream
	}
	failure := &interop.EchoStatus{Code: int32(codes.NotFound), Message: "kein Glück\n100%"}

	each("unary", func(ctx context.Context, t *testing.T, client interop.TestServiceClient) {
		for _, size := range []int{0, 2 << 20} {
			var trailer metadata.MD
			body := seededBytes(size)
			response, err := client.UnaryCall(metadata.AppendToOutgoingContext(ctx, "note-bin", "\x00\xff"),
				&interop.SimpleRequest{Payload: &interop.Payload{Body: body}}, grpc.Trailer(&trailer))
			testkit.Check(t, err)
			same(t, "payload", sha256.Sum256(response.GetPayload().GetBody()), sha256.Sum256(body))
			same(t, "trailer", fmt.Sprint(trailer.Get("note-bin")), "[\x00\xff]")
		}
	})
	each("many errors at once", func(ctx context.Context, t *testing.T, client interop.TestServiceClient) {
		var calls sync.WaitGroup
		for range 40 {
			calls.Go(func() {
				if _, err := client.UnaryCall(ctx, &interop.SimpleRequest{ResponseStatus: failure}); !errors.Is(err, askedStatus(failure)) {
					t.Errorf("got %v, want %v", err, failure)
				}
				if _, err := client.EmptyCall(ctx, &interop.Empty{}); status.Code(err) != codes.Unimplemented {
					t.Errorf("got %v, want Unimplemented", err)
				}
			})
		}
		calls.Wait()
	})
	each("a stream ends well", func(ctx context.Context, t *testing.T, client interop.TestServiceClient) {
		stream := talk(ctx, t, client)
		testkit.Check(t, stream.CloseSend())
		_, err := stream.Recv()
		same(t, "the end", fmt.Sprint(err, stream.Trailer().Get("farewell")), "EOF [bye]")
	})
	each("a stream fails while the client is sending", func(ctx context.Context, t *testing.T, client interop.TestServiceClient) {
		stream := talk(ctx, t, client)
		testkit.Check(t, stream.Send(&interop.StreamingOutputCallRequest{ResponseStatus: failure}))
		_, err := stream.Recv()
		same(t, "the end", fmt.Sprint(err), askedStatus(failure).Error())
	})
	each("cancellation reaches the origin", func(ctx context.Context, t *testing.T, client interop.TestServiceClient) {
		end := make(chan error, 1)
		origin.ends.Store(t.Name(), end)
		ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(ctx, "name", t.Name()))
		talk(ctx, t, client)
		cancel()
		same(t, "the origin's error", status.Code(testkit.Receive(t, "the origin's stream to end", end)), codes.Canceled)
	})
}

func TestGRPCOriginsThatLimitTheirConnections(t *testing.T) {
	t.Parallel()
	origin := new(grpcMirror)
	s := startEstate(t, map[string]string{
		"ageing": fmt.Sprintf(`origins: "h2c://%s"`, origin.listen(t, grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: 40 * time.Millisecond}))),
		"narrow": fmt.Sprintf(`origins: "h2c://%s"`, origin.listen(t, grpc.MaxConcurrentStreams(2))),
	})
	for _, tenant := range []string{"ageing", "narrow"} {
		s.visitAll(t, tenant, http2Ways, func(t *testing.T, v visit) {
			ctx, client := v.dialGRPC(t)
			var callers sync.WaitGroup
			for range 16 {
				callers.Go(func() {
					for range 50 {
						if _, err := client.UnaryCall(ctx, &interop.SimpleRequest{}); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			if callers.Wait(); t.Failed() {
				t.Log(s.edge.cli("status", tenant))
			}
		})
	}
}
