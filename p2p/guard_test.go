package p2p

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/p2p/internal/pb"
)

// newAuthority returns a function that issues certificates.
func newAuthority() (root *x509.Certificate, issue func(name string) *TLS) {
	expiry := time.Now().Add(time.Hour)
	public, signer, _ := ed25519.GenerateKey(nil)
	root = &x509.Certificate{NotAfter: expiry, IsCA: true, BasicConstraintsValid: true}
	root.Subject.CommonName = rand.Text()
	root = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, root, root, public, signer))))
	pool := x509.NewCertPool()
	pool.AddCert(root)
	return root, func(name string) *TLS {
		public, key, _ := ed25519.GenerateKey(nil)
		leaf := must(x509.CreateCertificate(rand.Reader, &x509.Certificate{NotAfter: expiry, DNSNames: []string{name}}, root, public, signer))
		return &TLS{Certificate: tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: key}, Authority: pool}
	}
}

// Only check is called, so no address here is ever bound, dialled or looked up.
func TestConfigCheck(t *testing.T) {
	_, issue := newAuthority()
	_, issueElsewhere := newAuthority()
	foreign := issueElsewhere("rank-0.opkit")
	foreign.Authority = issue("x").Authority
	with := func(endpoint string) []string { return []string{"127.0.0.1:7000", endpoint} }
	remote := with("192.0.2.1:7000")
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{Endpoints: []string{"localhost:1", "[::1]:1", "127.0.0.2:1"}}, ""},
		{Config{Endpoints: remote, Insecure: true}, ""},
		{Config{Endpoints: remote, TLS: issue("rank-0.opkit")}, ""},
		{Config{Endpoints: remote}, "not on loopback"},
		{Config{Endpoints: with("0.0.0.0:1")}, "not on loopback"},
		{Config{Endpoints: with("[::]:1")}, "not on loopback"},
		{Config{Endpoints: with("localhost.invalid:1")}, "not on loopback"},
		{Config{Endpoints: with(":1"), Insecure: true}, "want host:port"},
		{Config{Endpoints: with("127.0.0.1:0")}, "want host:port"},
		{Config{Endpoints: with("localhost:7000")}, "same endpoint"},
		{Config{Endpoints: remote, Rank: 2}, "2 endpoint(s)"},
		{Config{Endpoints: remote, Buffer: -1}, "negative"},
		{Config{Endpoints: remote, TLS: &TLS{}}, "want an Authority"},
		{Config{Endpoints: remote, TLS: issue("rank-1.opkit")}, "needs the DNS name rank-0.opkit"},
		{Config{Endpoints: remote, TLS: foreign}, "unknown authority"},
		{Config{Endpoints: remote, TLS: issue("rank-0.opkit"), Insecure: true}, "only one"},
	} {
		if err := c.config.check(); c.want == "" {
			check(t, err)
		} else if checkError(t, err, c.want); !errors.Is(err, opkit.ErrInvalid) {
			t.Errorf("%v does not match ErrInvalid", err)
		}
	}
}

func TestOpenRefusesBeforeListening(t *testing.T) {
	// The rank's own port is taken, so listening first would give another error.
	taken := configs(t, 1)[0].Endpoints[0]
	_, err := opkit.Open(t.Context(), opkit.WithBackendFolders(), Join(Config{Endpoints: []string{taken, "192.0.2.1:7000"}}))
	checkError(t, err, "not on loopback", "OPKIT_INSECURE")
}

func TestFromEnvironment(t *testing.T) {
	launchers := []string{"JOB_COMPLETION_INDEX", "SLURM_PROCID", "PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "RANK", "PADDLE_TRAINER_ID", "OPKIT_RANK"}
	for _, name := range append(launchers, "WORLD_SIZE", "PMI_SIZE", "OPKIT_ENDPOINTS", "OPKIT_INSECURE", "OPKIT_TLS_CERT", "OPKIT_TLS_KEY", "OPKIT_TLS_CA") {
		t.Setenv(name, "")
	}
	failure := func() error { _, err := FromEnvironment(); return err }
	checkError(t, failure(), "OPKIT_RANK is not set")
	t.Setenv("PADDLE_TRAINER_ENDPOINTS", "localhost:1, localhost:2")
	for rank, name := range launchers {
		t.Setenv(name, string(rune('0'+rank)))
		if c := must(FromEnvironment()); c.Rank != rank || !slices.Equal(c.Endpoints, []string{"localhost:1", "localhost:2"}) {
			t.Errorf("with %s, got %+v", name, c)
		}
	}
	t.Setenv("OPKIT_BIND", "::1")
	if c := must(FromEnvironment()); c.Bind != "::1" {
		t.Errorf("with OPKIT_BIND, got %+v", c)
	}
	for _, name := range launchers {
		t.Setenv(name, "")
	}
	for _, names := range [][2]string{{"PMI_RANK", "PMI_SIZE"}, {"RANK", "WORLD_SIZE"}} {
		t.Setenv(names[0], "1")
		t.Setenv(names[1], "2")
		check(t, failure())
		t.Setenv(names[1], "3")
		checkError(t, failure(), names[1], "2 endpoint(s)")
	}
	t.Setenv("OPKIT_RANK", "one")
	checkError(t, failure(), `OPKIT_RANK: got "one"`)
	t.Setenv("OPKIT_RANK", "1")

	root, issue := newAuthority()
	dir, own := t.TempDir(), issue("rank-1.opkit").Certificate
	for _, f := range []struct {
		variable, name string
		block          pem.Block
	}{
		{"OPKIT_TLS_CERT", "{rank}.crt", pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate[0]}},
		{"OPKIT_TLS_KEY", "{rank}.key", pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(own.PrivateKey))}},
		{"OPKIT_TLS_CA", "ca.crt", pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}},
	} {
		if f.variable != "OPKIT_TLS_CERT" {
			checkError(t, failure(), f.variable+" is not set")
		}
		check(t, os.WriteFile(filepath.Join(dir, strings.ReplaceAll(f.name, "{rank}", "1")), pem.EncodeToMemory(&f.block), 0o600))
		t.Setenv(f.variable, filepath.Join(dir, f.name))
	}
	check(t, must(FromEnvironment()).TLS.check(1))
}

// call opens a stream to rank 1 of 2 with generated code alone, and waits for the welcome.
func call(t *testing.T, config Config, identity *TLS, from string) (pb.RankService_DeliverClient, *grpc.ClientConn, error) {
	client := must(grpc.NewClient("passthrough:///"+config.Endpoints[1], grpc.WithNoProxy(), grpc.WithTransportCredentials(identity.clientCredentials(1))))
	t.Cleanup(func() { client.Close() })
	stream, err := pb.NewRankServiceClient(client).Deliver(metadata.AppendToOutgoingContext(t.Context(), keyFrom, from, keyTo, "1", keyRanks, "2"))
	if err == nil {
		_, err = stream.Recv()
	}
	return stream, client, err
}

func headerOf(tensors ...*pb.Tensor) *pb.DeliverRequest {
	return &pb.DeliverRequest{Part: &pb.DeliverRequest_Header{Header: &pb.Header{Tensors: tensors}}}
}

func floatsOf(dims ...int64) *pb.Tensor {
	return &pb.Tensor{Dtype: "float32", Layout: "NCHW", Dims: dims}
}

func dataOf(size int) *pb.DeliverRequest {
	return &pb.DeliverRequest{Part: &pb.DeliverRequest_Data{Data: make([]byte, size)}}
}

func TestMutualTLS(t *testing.T) {
	_, issue := newAuthority()
	_, issueElsewhere := newAuthority()
	c := configs(t, 2)
	c[0].TLS, c[1].TLS = issue("rank-0.opkit"), issue("rank-1.opkit")
	a, b := join(t, c[0]), join(t, c[1])
	for name, identity := range map[string]*TLS{
		"no TLS":            nil,
		"no certificate":    {Authority: c[0].TLS.Authority},
		"another authority": {Authority: c[0].TLS.Authority, Certificate: issueElsewhere("rank-0.opkit").Certificate},
		"another rank":      c[1].TLS,
		"a wildcard":        issue("*.opkit"),
	} {
		if _, _, err := call(t, c[1], identity, "0"); err == nil {
			t.Errorf("a caller with %s was welcomed", name)
		}
	}
	x := floats(a, 100_000)
	check(t, Send(t.Context(), a, x, 1))
	checkSame(t, must(Recv(t.Context(), b, 0, attr.Float32)), x)
}

func TestSenderWithoutTLSIsToldOfIt(t *testing.T) {
	_, issue := newAuthority()
	c := configs(t, 2)
	c[1].TLS = issue("rank-1.opkit")
	a := join(t, c[0])
	join(t, c[1])
	checkBlames(t, eventually(t, "if it uses TLS", func(ctx context.Context) error { return Send(ctx, a, floats(a, 1), 1) }), 1)
}

func TestSenderChecksWhomItReached(t *testing.T) {
	_, issue := newAuthority()
	for _, secure := range []bool{false, true} {
		c := configs(t, 3)
		c[0].Endpoints = []string{c[1].Endpoints[0], c[1].Endpoints[2], c[1].Endpoints[1]}
		want := "reached rank 2"
		if secure {
			c[0].TLS, c[2].TLS, want = issue("rank-0.opkit"), issue("rank-2.opkit"), "not rank-1.opkit"
		}
		a := join(t, c[0])
		join(t, c[2])
		checkBlames(t, eventually(t, want, func(ctx context.Context) error { return Send(ctx, a, floats(a, 1), 1) }), 1)
	}
}

func TestFalseClaimsTakeNoMemory(t *testing.T) {
	c := configs(t, 2)
	b := join(t, c[1], opkit.WithMemoryBudget(64<<20))
	for _, from := range []string{"2", "-1", ""} {
		_, _, err := call(t, c[1], nil, from)
		checkError(t, err, "claims rank")
	}
	for want, request := range map[string]*pb.DeliverRequest{
		"memory budget": headerOf(floatsOf(1 << 40)),
		"past the":      headerOf(floatsOf(10<<20), floatsOf(10<<20)),
		"overflows":     headerOf(floatsOf(1<<40, 1<<40)),
		"negative":      headerOf(floatsOf(-1)),
		"float7":        headerOf(&pb.Tensor{Dtype: "float7"}),
		"lod":           headerOf(&pb.Tensor{Dtype: "bool", Layout: "NCHW", Dims: []int64{2}, Lod: []*pb.Level{{Offsets: []int64{0, 9}}}}),
		"of 0 tensors":  dataOf(4),
	} {
		stream, _, err := call(t, c[1], nil, "0")
		check(t, err)
		check(t, stream.Send(request))
		_, err = stream.Recv()
		checkError(t, err, want)
		checkBlames(t, recvError(t.Context(), b, 0), 0, want)
	}
	if peak := b.Stats().Memory.Peak; peak != 0 {
		t.Errorf("the receiver took %d bytes", peak)
	}
}

func TestBrokenMessageFillsNothing(t *testing.T) {
	c := configs(t, 2)
	b := join(t, c[1])
	target := floats(b, 1000)
	before := b.Stats().Memory.InUse
	for _, cut := range []bool{true, false} {
		stream, client, err := call(t, c[1], nil, "0")
		check(t, err)
		check(t, errors.Join(stream.Send(headerOf(floatsOf(1000))), stream.Send(dataOf(2000))))
		for b.Stats().Memory.InUse == before {
			time.Sleep(time.Millisecond)
		}
		if cut {
			client.Close()
		} else {
			check(t, stream.Send(dataOf(2001)))
		}
		checkBlames(t, recvError(t.Context(), b, 0, opkit.Into(target)), 0, "float32[1000] did not arrive whole")
		if now := b.Stats().Memory.InUse; now != before {
			t.Errorf("%d bytes are in use; want %d", now, before)
		}
	}
	checkSame(t, target, floats(b, 1000))
}
