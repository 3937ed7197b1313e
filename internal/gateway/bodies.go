package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
)

const maxJSONBody = 64 << 10

func writeRefusal(w http.ResponseWriter, refused *refusal) {
	if refused.status == http.StatusUnauthorized && w.Header().Get("WWW-Authenticate") == "" {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refused.status)
	_ = json.NewEncoder(w).Encode(map[string]string{"detail": refused.detail}) // fails only if the client has left
}

// writeJSON always returns nil, so that a handler can end with it.
func writeJSON(w http.ResponseWriter, value any) error {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has left
	return nil
}

func readBody(w http.ResponseWriter, r *request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge {
		err = badRequest("The request body broke off.")
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), err
}

// readJSON decodes one JSON value without unknown fields, or returns malformed.
func readJSON(w http.ResponseWriter, r *request, value any, malformed error) error {
	body, err := readBody(w, r, maxJSONBody)
	if err != nil {
		return err
	}
	if !decodeJSON(body, value) {
		return malformed
	}
	return nil
}

func decodeJSON(body []byte, value any) bool {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	return json.Valid(body) && decoder.Decode(value) == nil
}
