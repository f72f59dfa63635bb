// An evalmesh judge in Go's standard library: two JSON POST handlers.
//
//	PORT=8083 go run judge.go
//	evalmesh check http://localhost:8083
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
)

type object = map[string]any

type invokeRequest struct {
	Model     string   `json:"model"`
	System    string   `json:"system"`
	Prompt    string   `json:"prompt"`
	MetricIDs []string `json:"metricIds"`
}

// grade needs no model: it gives 5 to an answer of one word, and a point less for each further word.
// A judge with a model sends it request.System and request.Prompt, and returns its text untouched.
func grade(request invokeRequest) (string, error) {
	var prompt struct{ Output string }
	if err := json.Unmarshal([]byte(request.Prompt), &prompt); err != nil {
		return "", err
	}
	words := len(strings.Fields(prompt.Output))
	score := 6 - words
	if words == 0 || score < 1 {
		score = 1
	}
	var scores []object
	for _, id := range request.MetricIDs {
		scores = append(scores, object{"metricId": id, "score": score, "reason": fmt.Sprint("Words: ", words)})
	}
	verdict, err := json.Marshal(object{"scores": scores})
	return string(verdict), err
}

func describe(w http.ResponseWriter, _ *http.Request) {
	reply(w, object{
		"registryId":   "judge:brevity",
		"version":      "1",
		"capabilities": object{"maxInFlight": 32, "determinism": "deterministic"},
	})
}

func invoke(w http.ResponseWriter, r *http.Request) {
	var request invokeRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		reply(w, object{"failure": object{"code": "invalid-request"}})
	} else if output, err := grade(request); err != nil {
		reply(w, object{"failure": object{"code": "judge-error", "message": err.Error()}})
	} else {
		reply(w, object{"output": output})
	}
}

func reply(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	json.NewEncoder(w).Encode(body)
}

func setting(name, fallback string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	return fallback
}

func main() {
	http.HandleFunc("/evalmesh.v1.JudgeService/Describe", describe)
	http.HandleFunc("/evalmesh.v1.JudgeService/Invoke", invoke)
	log.Fatal(http.ListenAndServe(net.JoinHostPort(setting("HOST", "127.0.0.1"), setting("PORT", "8083")), nil))
}
