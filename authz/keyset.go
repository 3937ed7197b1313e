package authz

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
)

const (
	providerTimeout = 10 * time.Second
	maxProviderBody = 1 << 20
	minRSABits      = 2048
	// keyMaxAge is how long a withdrawn key goes unnoticed.
	keyMaxAge = 5 * time.Minute
	// keyOutageLimit is how long keys outlast the last fetch that worked.
	keyOutageLimit = time.Hour
	// keyFetchPause keeps forged tokens from flooding a provider through us.
	keyFetchPause = time.Second
)

// ErrProviderDown is the ErrUnavailable of a source whose keys cannot be fetched.
var ErrProviderDown error = providerDown{}

// errKeysWithdrawn is no outage: tokens are refused, and only a check reports it.
var errKeysWithdrawn = errors.New("its key set is empty, so it admits no token")

type providerDown struct{}

func (providerDown) Error() string        { return "the identity provider is unavailable" }
func (providerDown) Is(target error) bool { return target == ErrUnavailable }

// algorithms has no HMAC, so that a public key can never serve as a secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// providerClient follows no redirect, which could lead from TLS to plain HTTP.
var providerClient = &http.Client{
	Transport:     boundedBodies{},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type boundedBodies struct{}

func (boundedBodies) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxProviderBody)
	}
	return response, err
}

// keySet holds a source's public keys. go-oidc's own set never drops a withdrawn
// key, fetches for every forgery, and reports an outage like a bad signature.
type keySet struct {
	// locate returns the address of the keys. It is nil for fixed keys.
	locate  func(context.Context) (string, error)
	fetches singleflight.Group
	latest  atomic.Pointer[fetchedKeys]
}

// fetchedKeys is the outcome of a fetch. One that failed keeps the earlier keys, up to keyOutageLimit.
type fetchedKeys struct {
	keys []jose.JSONWebKey
	at   time.Time
	err  error
	// published is when the provider last served these keys.
	published time.Time
}

func newKeySet(fixed []jose.JSONWebKey, locate func(context.Context) (string, error)) *keySet {
	set := &keySet{locate: locate}
	set.latest.Store(&fetchedKeys{keys: fixed})
	return set
}

// verify returns the payload, or ErrBadToken or ErrProviderDown.
func (s *keySet) verify(ctx context.Context, token *jose.JSONWebSignature) ([]byte, error) {
	known := s.latest.Load()
	payload, err := known.verify(token)
	if s.locate == nil || (err == nil && time.Since(known.at) < keyMaxAge) {
		return payload, err
	}
	known = s.refresh(ctx)
	if payload, err = known.verify(token); err != nil && known.err != nil && !errors.Is(known.err, errKeysWithdrawn) {
		return nil, known.err
	}
	return payload, err
}

func (f *fetchedKeys) verify(token *jose.JSONWebSignature) ([]byte, error) {
	id := token.Signatures[0].Header.KeyID
	for _, key := range f.keys {
		if id == "" || key.KeyID == "" || key.KeyID == id {
			if payload, err := token.Verify(key.Key); err == nil {
				return payload, nil
			}
		}
	}
	return nil, ErrBadToken
}

// refresh waits out the pause rather than refuse a token whose key is brand new.
func (s *keySet) refresh(ctx context.Context) *fetchedKeys {
	fetch := s.fetches.DoChan("", func() (any, error) {
		previous := s.latest.Load()
		time.Sleep(time.Until(previous.at.Add(keyFetchPause)))
		next := &fetchedKeys{published: time.Now()}
		if next.keys, next.err = s.download(); next.err != nil && !errors.Is(next.err, errKeysWithdrawn) {
			next.err = fmt.Errorf("%w: %w", ErrProviderDown, next.err)
			if time.Since(previous.published) < keyOutageLimit {
				next.keys, next.published = previous.keys, previous.published
			}
		}
		next.at = time.Now()
		s.latest.Store(next)
		return next, nil
	})
	select {
	case result := <-fetch:
		return result.Val.(*fetchedKeys)
	case <-ctx.Done():
		return &fetchedKeys{err: ctx.Err()}
	}
}

func (s *keySet) download() ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(context.Background(), providerTimeout)
	defer cancel()
	address, err := s.locate(ctx)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := providerClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("fetching its keys: %s", networkCause(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %d, without a usable body, to a request for its keys", response.StatusCode)
	}
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(body, &set) == nil && set.Keys != nil && len(set.Keys) == 0 {
		return nil, errKeysWithdrawn
	}
	keys, err := parseJWKS(body)
	if err != nil {
		return nil, fmt.Errorf("its key set %w", err)
	}
	return keys, nil
}

var errPrivateKey = errors.New("holds a private or shared key; give only the public half, as from `openssl pkey -in key.pem -pubout`")

// parsePublicKeys reads PEM blocks, a JWK or a JWKS.
func parsePublicKeys(text string) ([]jose.JSONWebKey, error) {
	if text = trim(text); strings.HasPrefix(text, "{") {
		return parseJWKS([]byte(text))
	}
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(text, `\n`, "\n")) {
		lines = append(lines, trim(line)) // a Caddyfile indents them
	}
	var keys []jose.JSONWebKey
	for block, rest := pem.Decode([]byte(strings.Join(lines, "\n"))); block != nil; block, rest = pem.Decode(rest) {
		if strings.Contains(block.Type, "PRIVATE") {
			return nil, errPrivateKey
		}
		key, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil || !strongEnough(key) {
			return nil, errors.New("must be a PUBLIC KEY block with an Ed25519, ECDSA or RSA key, the last of at least 2048 bits")
		}
		keys = append(keys, jose.JSONWebKey{Key: key})
	}
	if len(keys) == 0 {
		return nil, errors.New("must be a PEM public key, a JWK or a JWKS; to read a file, write {file./path/to/key.pem}")
	}
	return keys, nil
}

// parseJWKS skips keys of other kinds and uses, as RFC 7517 asks.
func parseJWKS(text []byte) ([]jose.JSONWebKey, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	err := json.Unmarshal(text, &set)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("is not valid JSON at byte %d; look there for a comment, a stray comma or a missing quote", syntax.Offset)
	}
	if err == nil && set.Keys == nil {
		set.Keys = append(set.Keys, text)
	}
	var keys []jose.JSONWebKey
	for _, entry := range set.Keys {
		var key jose.JSONWebKey
		switch {
		case key.UnmarshalJSON(entry) != nil, key.Use == "enc":
		case !key.IsPublic():
			return nil, errPrivateKey
		case strongEnough(key.Key):
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("holds no Ed25519, ECDSA or RSA signing key, the last of at least 2048 bits")
	}
	return keys, nil
}

func strongEnough(key any) bool {
	switch key := key.(type) {
	case *rsa.PublicKey:
		return key.N.BitLen() >= minRSABits
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return true
	}
	return false
}

// checkKeyURL accepts an address from which keys arrive unaltered.
func checkKeyURL(address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || (parsed.Scheme != "https" && (parsed.Scheme != "http" || !isLoopback(parsed.Hostname()))) {
		return errors.New("must be an https URL without credentials; plain HTTP is allowed only for localhost and loopback addresses")
	}
	return nil
}
