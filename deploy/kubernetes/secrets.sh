#!/bin/sh
# Prints a Secret that the manifests need. Pipe it to `kubectl create -f -`, which
# never replaces one: a store cannot be read without its first key.
set -eu

usage() {
	cat >&2 <<-END
		usage: BULKHEAD_DATABASE=postgres://... $0 control
		       $0 site NAME
		       $0 connector TENANT TUNNEL
		The last two ask the control in kubectl's context, in \$CONTROL_NAMESPACE or else bulkhead.
	END
	exit 2
}

in_control() {
	kubectl --namespace "${CONTROL_NAMESPACE:-bulkhead}" exec deployment/bulkhead-control -- "$@"
}

random() {
	od -An -v -N32 -tx1 /dev/urandom | tr -d ' \n'
}

# secret NAME KEY VALUE...
secret() {
	printf 'apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\ndata:\n' "$1"
	shift
	while [ $# -gt 0 ]; do
		printf '  %s: %s\n' "$1" "$(printf %s "$2" | base64 | tr -d '\n')"
		shift 2
	done
}

# Each value is assigned first, so that a failure ends the script before it prints.
case "${1:-} $#" in
'control 1')
	[ -n "${BULKHEAD_DATABASE:-}" ] || usage
	token=$(random)
	key=$(random)
	secret bulkhead-control database "$BULKHEAD_DATABASE" token "$token" secret.key "$key"
	;;
'site 2')
	root=$(in_control cat /var/lib/bulkhead/control-ca.pem)
	node=$(in_control bulkhead token create "$2-nodes" --scope node)
	dns=$(in_control bulkhead token create "$2-dns" --scope dns)
	secret bulkhead-site control-ca.pem "$root" node-token "$node" dns-token "$dns"
	;;
'connector 3')
	root=$(in_control cat /var/lib/bulkhead/control-ca.pem)
	token=$(in_control bulkhead token create --tenant "$2" --tunnel "$3")
	secret bulkhead-connector control-ca.pem "$root" token "$token"
	;;
*) usage ;;
esac
