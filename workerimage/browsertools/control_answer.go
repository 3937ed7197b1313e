package browsertools

import (
	"encoding/json"
	"errors"

	"github.com/caddy-computers/caddy-computers/workerimage/internal/jsonfile"
)

// maskValue masks every string of an answer, so that masking cannot break its JSON.
func (r *request) maskValue(value any) any {
	switch v := value.(type) {
	case string:
		return r.mask(v)
	case *string:
		if v != nil {
			return r.mask(*v)
		}
	case json.RawMessage:
		if masked := r.mask(string(v)); json.Valid([]byte(masked)) {
			return json.RawMessage(masked)
		} else if len(v) > 0 {
			return masked
		}
	case []string:
		for i := range v {
			v[i] = r.mask(v[i])
		}
	case []fields:
		for _, inner := range v {
			r.maskValue(inner)
		}
	case fields:
		for key, inner := range v {
			v[key] = r.maskValue(inner)
		}
	}
	return value
}

// encodeAnswer masks an answer, saves it if asked to, and shrinks it until it fits, keeping it JSON.
func (r *request) encodeAnswer(a *controlArguments, answer fields, notice string) (string, error) {
	r.maskValue(answer)
	if _, saved := answer["path"]; a.Filename != "" && !saved {
		content := jsonfile.Encode(answer)
		for _, key := range []string{"snapshot", "elements", "entries", "result"} {
			if value, ok := answer[key]; ok {
				if content, ok = value.(string); !ok {
					content = jsonfile.Encode(value)
				}
				delete(answer, key)
				delete(answer, "refs")
			}
		}
		path, err := r.workspace.saveBytes(a.Filename, []byte(content))
		if err != nil {
			return "", err
		}
		answer["path"] = path
	}
	start := "{"
	if notice != "" {
		start = `{"notice":` + jsonfile.Encode(notice) + ","
	}
	for range 64 {
		if text := start + jsonfile.Encode(answer)[1:]; len(text) <= r.replyChars() {
			return text, nil
		}
		halveLargest(answer)
		answer["truncated"], answer["more"] = true, "The answer was cut to fit. Ask for less, or pass filename to save the whole."
	}
	return "", errors.New("the answer does not fit in a reply; pass filename to save it")
}

func halveLargest(answer fields) {
	var largest, encoded string
	for key, value := range answer {
		if text := jsonfile.Encode(value); len(text) > len(encoded) && key != "more" {
			largest, encoded = key, text
		}
	}
	switch value := answer[largest].(type) {
	case string:
		answer[largest] = cut(value, len(value)/2)
	case []string:
		answer[largest] = value[:len(value)/2]
	case []fields:
		if answer[largest] = value[:len(value)/2]; largest == "entries" { // the latest matter most
			answer[largest] = value[(len(value)+1)/2:]
		}
	default:
		answer[largest] = cut(encoded, len(encoded)/2)
	}
}
