package link

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

func TestOnlyThisComputersGatewayIsAccepted(t *testing.T) {
	for _, encrypt := range []bool{false, true} {
		if _, _, err := dial(t, &Mux{}, otherKey, "computer-1", encrypt); err == nil {
			t.Error("another key was accepted")
		}
		if _, _, err := dial(t, &Mux{}, gatewayKey, "computer-2", encrypt); err == nil {
			t.Error("another computer's token was accepted")
		}
	}
}

// Whoever has overheard a hello can repeat it, but only under a certificate of their own.
func TestATrueHelloUnderAnotherCertificateIsRefused(t *testing.T) {
	greetUnder := func(key ed25519.PrivateKey) error {
		template := &x509.Certificate{}
		certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		testenv.Must(t, err)
		conn := tls.Server(reachAgent(t, &Mux{}, true), &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}})
		_, _, err = greet(conn, gatewayKey, "computer-1", false)
		return err
	}
	testenv.Must(t, greetUnder(gatewayKey))
	if greetUnder(otherKey) == nil {
		t.Error("another certificate was accepted")
	}
}

func TestANetworkLinkIsEncrypted(t *testing.T) {
	mux := &Mux{}
	echo.Handle(mux, func(_ context.Context, text string) (string, error) { return text, nil })
	for _, encrypt := range []bool{false, true} {
		l, wire, err := dial(t, mux, gatewayKey, "computer-1", encrypt)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := echo.Call(t.Context(), l, "a password"); got != "a password" || err != nil {
			t.Fatal(got, err)
		}
		l.Close()
		if strings.Contains(wire.written.String(), "a password") == encrypt {
			t.Errorf("encrypt %v, but the wire says otherwise", encrypt)
		}
	}
}

func FuzzHello(f *testing.F) {
	public := gatewayKey.Public().(ed25519.PublicKey)
	seed := func(method jwt.SigningMethod, key any, claims jwt.MapClaims) (token string, frame []byte) {
		token, err := jwt.NewWithClaims(method, claims).SignedString(key)
		var wire bytes.Buffer
		testenv.Must(f, errors.Join(err, writeFrame(&wire, kindRequest, hello{Token: token}, helloLimit)))
		f.Add(wire.Bytes())
		return token, wire.Bytes()
	}
	claims := jwt.MapClaims{"aud": "computer-1", "exp": int64(1 << 35)}
	token, frame := seed(jwt.SigningMethodEdDSA, gatewayKey, claims)
	seed(jwt.SigningMethodEdDSA, otherKey, claims)
	seed(jwt.SigningMethodHS256, []byte(public), claims)
	seed(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, claims)
	seed(jwt.SigningMethodEdDSA, gatewayKey, jwt.MapClaims{"aud": "computer-2", "exp": claims["exp"]})
	seed(jwt.SigningMethodEdDSA, gatewayKey, jwt.MapClaims{"aud": "computer-1", "exp": 1})
	seed(jwt.SigningMethodEdDSA, gatewayKey, jwt.MapClaims{"aud": "computer-1"})
	f.Fuzz(func(t *testing.T, wire []byte) {
		if err := verifyHello(recording{from: bytes.NewReader(wire)}, public, "computer-1"); err != nil {
			if bytes.HasPrefix(wire, frame) {
				t.Fatalf("the true hello was refused: %v", err)
			}
			return
		}
		var greeting hello
		testenv.Must(t, readValue(bytes.NewReader(wire), kindRequest, &greeting, helloLimit))
		// Base64 ignores line breaks, and some bits of a signature's last character.
		if got := strings.NewReplacer("\r", "", "\n", "").Replace(greeting.Token); len(got) != len(token) || got[:len(got)-1] != token[:len(got)-1] {
			t.Fatalf("accepted %q", greeting.Token)
		}
	})
}

// recording is a connection that can only be read.
type recording struct {
	net.Conn
	from io.Reader
}

func (r recording) Read(data []byte) (int, error) { return r.from.Read(data) }
