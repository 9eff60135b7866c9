package control

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// BenchmarkImport applies batches of 500 new tenants, each with a certificate of
// its own, as a first pass over files does.
func BenchmarkImport(b *testing.B) {
	b.Run("one certificate", func(b *testing.B) { benchmarkImport(b, 1) })
	b.Run("one each", func(b *testing.B) { benchmarkImport(b, 1000) })
}

func benchmarkImport(b *testing.B, certificates int) {
	const batch = 500
	s := must(Open(b.Context(), Options{Data: b.TempDir(), Logger: slog.New(slog.DiscardHandler)}))
	defer s.Close()
	pairs := make([]tenant.KeyPair, certificates)
	for i := range pairs {
		pairs[i] = must(s.authority.Load().Issue("*.shop.test", time.Now()))
	}
	tenants := 0
	for b.Loop() {
		var request wire.ApplyRequest
		for range batch {
			tenants++
			name := fmt.Sprint("t", tenants)
			put, pair := site(name, name+".shop.test"), pairs[tenants%certificates]
			put.Source, put.Document.Domains[0].Cert, put.Document.Domains[0].Key = name+".yaml", pair.Cert, pair.Key
			request.Put = append(request.Put, put)
		}
		if result := must(s.Apply(b.Context(), request)).Results[0]; result.Outcome != wire.Created {
			b.Fatalf("%+v", result)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(tenants), "µs/tenant")
}
