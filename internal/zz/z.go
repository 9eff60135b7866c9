package zz
import (_ "modernc.org/libquickjs"; _ "github.com/elastic/go-seccomp-bpf"; _ "github.com/landlock-lsm/go-landlock/landlock"; _ "github.com/golang-jwt/jwt/v5")
