package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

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

func describeJudge(w http.ResponseWriter, _ *http.Request) {
	reply(w, object{
		"registryId":   "judge:brevity",
		"version":      "1",
		"capabilities": object{"maxInFlight": 32, "determinism": "deterministic"},
	})
}

func invoke(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	var request invokeRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		reply(w, object{"failure": object{"code": "invalid-request"}})
	} else if output, err := grade(request); err != nil {
		reply(w, object{"failure": object{"code": "judge-error", "message": err.Error()}})
	} else {
		reply(w, object{"output": output, "durationMs": time.Since(start).Seconds() * 1000})
	}
}
