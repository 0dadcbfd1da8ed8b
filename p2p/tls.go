package p2p

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	grpcpeer "google.golang.org/grpc/peer"

	"github.com/opkit/opkit/meta"
)

// TLS holds what a rank needs for mutual TLS.
type TLS struct {
	// Certificate must have the DNS name "rank-N.opkit", where N is the rank, and
	// be good for both a client and a server.
	Certificate tls.Certificate
	// Authority has signed the certificates of all the ranks. No other is trusted.
	Authority *x509.CertPool
}

// LoadTLS reads PEM files.
func LoadTLS(certFile, keyFile, authorityFile string) (*TLS, error) {
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("loading the certificate %s and its key %s: %w", certFile, keyFile, err)
	}
	text, err := os.ReadFile(authorityFile)
	if err != nil {
		return nil, fmt.Errorf("loading the authority: %w", err)
	}
	authority := x509.NewCertPool()
	if !authority.AppendCertsFromPEM(text) {
		return nil, meta.Invalidf("", "the authority's file %s holds no PEM certificate", authorityFile)
	}
	return &TLS{Certificate: certificate, Authority: authority}, nil
}

func certificateName(rank int) string { return fmt.Sprintf("rank-%d.opkit", rank) }

// checkName wants the very name: a wildcard would stand for every rank.
func checkName(chain []*x509.Certificate, rank int) error {
	if len(chain) == 0 {
		return errors.New("there is no certificate")
	}
	if name := certificateName(rank); !slices.Contains(chain[0].DNSNames, name) {
		return fmt.Errorf("the certificate is for %q, but rank %d needs the DNS name %s", chain[0].DNSNames, rank, name)
	}
	return nil
}

// check finds at once what would otherwise show as peers that cannot be reached.
func (t *TLS) check(rank int) error {
	if t.Authority == nil || t.Certificate.PrivateKey == nil {
		return meta.Invalidf("TLS", "want an Authority, and a Certificate with its key")
	}
	chain, err := x509.ParseCertificates(slices.Concat(t.Certificate.Certificate...))
	if err == nil {
		err = checkName(chain, rank)
	}
	if err != nil {
		return &meta.ArgError{Arg: "TLS", Err: err}
	}
	options := x509.VerifyOptions{Roots: t.Authority, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		options.KeyUsages = []x509.ExtKeyUsage{usage}
		if _, err := chain[0].Verify(options); err != nil {
			return meta.Invalidf("TLS", "the certificate of rank %d must be the authority's, for both a client and a server: %w", rank, err)
		}
	}
	return nil
}

// serverCredentials, clientCredentials and checkCaller take a nil TLS for none.
func (t *TLS) serverCredentials() credentials.TransportCredentials {
	if t == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(&tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{t.Certificate},
		ClientCAs: t.Authority, ClientAuth: tls.RequireAndVerifyClientCert,
	})
}

func (t *TLS) clientCredentials(peer int) credentials.TransportCredentials {
	if t == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(&tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{t.Certificate},
		RootCAs: t.Authority, ServerName: certificateName(peer),
		VerifyConnection: func(state tls.ConnectionState) error { return checkName(state.PeerCertificates, peer) },
	})
}

func (t *TLS) checkCaller(ctx context.Context, rank int) error {
	if t == nil {
		return nil
	}
	var info credentials.TLSInfo
	if caller, ok := grpcpeer.FromContext(ctx); ok {
		info, _ = caller.AuthInfo.(credentials.TLSInfo)
	}
	return checkName(info.State.PeerCertificates, rank)
}
