package arm

import (
	"slices"
	"strings"
	"testing"
)

const typed = `"languageVersion": "2.0",
	"definitions": {"origin": {"type": "object", "properties": {
		"host": {"type": "string"}, "port": {"type": "int", "nullable": true, "maxValue": 65535}, "key": {"type": "securestring", "nullable": true}}}},
	"parameters": {
		"env": {"type": "String", "defaultValue": "dev", "allowedValues": ["dev", "prod"]},
		"name": {"type": "string", "defaultValue": "[concat('fd-', parameters('env'))]", "maxLength": 8},
		"count": {"type": "int", "defaultValue": 1, "minValue": 1},
		"on": {"type": "bool", "defaultValue": false},
		"origins": {"type": "array", "items": {"$ref": "#/definitions/origin"}, "defaultValue": []},
		"spare": {"$ref": "#/definitions/origin", "nullable": true},
		"pin": {"type": "securestring", "defaultValue": "1234", "minLength": 4}},`

func withParameters(file string, set ...string) Input {
	in := input(holding(typed, `createArray(parameters('name'), parameters('count'), parameters('on'), parameters('origins'), parameters('spare'), parameters('pin'))`), set...)
	if file != "" {
		in.Parameters = File{"p.json", []byte(file)}
	}
	return in
}

func TestParameters(t *testing.T) {
	for want, in := range map[string]Input{
		`["fd-dev",1,false,[],null,"1234"]`:                withParameters(""),
		`["fd-prod",1,false,[],null,"1234"]`:               withParameters(`{"$schema": "x", "parameters": {"ENV": {"Value": "prod"}}}`),
		`["[a]",2,false,[],null,"1234"]`:                   withParameters(`{"name": {"value": "[a]"}, "count": {"value": 2}, "on": {"value": null}}`),
		`["fd-dev",3,true,[{"host":"a"}],null,"1234"]`:     withParameters(`{"count": {"value": 2}}`, "COUNT=3", "on=True", `origins=[{"host": "a"}]`),
		`["fd-dev",1,false,[],null,"${pin}"] pin`:          withParameters(`{"pin": {"reference": {"keyVault": {"id": "v"}, "secretName": "s"}}}`),
		`["true",1,false,[],{"host":"b","port":1},"1234"]`: withParameters("", "name=true", `spare={"host": "b", "port": 1}`),
	} {
		if got := outline(mustEvaluate(t, in)); got != "A.B/c/r "+want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestParametersThatDoNotFit(t *testing.T) {
	for want, in := range map[string]Input{
		`--set env: parameter "env" is "qa", which is not allowed; choose from ["dev","prod"]`: withParameters("", "env=qa"),
		`--set count: parameter "count" is "many"; give it a value of type int`:                withParameters("", "count=many"),
		`--set origins: the parameter is an array, and the value is not JSON`:                  withParameters("", "origins=a,b"),
		`an element of parameter "origins" has no property "host"`:                             withParameters("", "origins=[{}]"),
		`property "port" of parameter "spare" is 70000; keep to its maxValue`:                  withParameters("", `spare={"host": "a", "port": 70000}`),
		`parameter "pin" is a secure value; keep to its minLength of 4`:                        withParameters("", "pin=123"),
		`p.json:1:21: parameter "count" is 0; keep to its minValue of 1`:                       withParameters(`{"count": {"value": 0}}`),
		`p.json:1:9: parameter "env" has no value`:                                             withParameters(`{"env": "prod"}`),
		`p.json:1:1: this is a template`:                                                       withParameters(`{"resources": []}`),
	} {
		wantComplaint(t, in, want)
	}
}

func TestOnlyTheSecurePartOfAValueIsSecret(t *testing.T) {
	spare := mustEvaluate(t, withParameters(`{"spare": {"value": {"host": "a", "key": "k"}}}`)).Resources[0].Body.Get("properties").Items()[4]
	if !spare.Secret() || !spare.Get("key").Secret() || spare.Get("host").Secret() {
		t.Errorf("host is %s and key is %s", spare.Get("host"), spare.Get("key"))
	}
}

func TestUnusedNamesAndPlaceholdersAreListed(t *testing.T) {
	result := mustEvaluate(t, withParameters(`{"old": {"value": 1}, "pin": {"reference": {}}}`, "hots=a", "env=dev"))
	if !slices.Equal(result.Unused, []string{"hots", "old"}) || len(result.Parameters) != 7 {
		t.Errorf("unused: %v, of %v", result.Unused, result.Parameters)
	}
	if p := result.Placeholders; len(p) != 1 || p[0].Name != "pin" || !strings.Contains(p[0].About, "Key Vault") || p[0].Pos.Line != 11 {
		t.Errorf("placeholders: %v", p)
	}
}
