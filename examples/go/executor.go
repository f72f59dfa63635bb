package main

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

type settings struct{ Operators string }

var sum = regexp.MustCompile(`\b(\d{1,9}) *([-+*]) *(\d{1,9})\b`)

// solve is the system under test. Put yours here.
func solve(question string, config settings) string {
	found := sum.FindStringSubmatch(question)
	if found == nil || !strings.Contains(config.Operators, found[2]) {
		return "I do not know."
	}
	a, _ := strconv.Atoi(found[1])
	b, _ := strconv.Atoi(found[3])
	return strconv.Itoa(map[string]int{"+": a + b, "-": a - b, "*": a * b}[found[2]])
}

func describeExecutor(w http.ResponseWriter, _ *http.Request) {
	reply(w, object{
		"registryId": "executor:go",
		"version":    "1",
		// Declare only what is true of yours: `evalmesh check` tests each claim.
		"capabilities": object{"maxInFlight": 32, "determinism": "deterministic", "inputKinds": []string{"text"}},
	})
}

func execute(w http.ResponseWriter, r *http.Request) {
	var request struct{ InputJSON, ConfigJSON string }
	var question string
	config := settings{Operators: "+-*"}
	if json.NewDecoder(r.Body).Decode(&request) != nil ||
		json.Unmarshal([]byte(request.InputJSON), &question) != nil ||
		json.Unmarshal([]byte(request.ConfigJSON), &config) != nil {
		// A failed call is counted as failed. An apology in the output would be scored.
		reply(w, object{"failure": object{"code": "invalid-request"}})
		return
	}
	start := time.Now()
	output, _ := json.Marshal(solve(question, config))
	reply(w, object{"outputJson": string(output), "durationMs": time.Since(start).Seconds() * 1000})
}
