# shellcheck shell=sh
# key NAME KIND: makes a key, and prints it as a JWK. sign NAME ALG HEADER CLAIMS: prints a token.
set -eu
encode() { basenc --base64url -w0 | tr -d =; }
public() { openssl pkey -in "$name.key" -pubout -outform DER; }
name=$2
case $1-$3 in
key-RSA)
    openssl genrsa -out "$name.key" 2048
    n=$(openssl rsa -in "$name.key" -noout -modulus | cut -d= -f2 | basenc -d --base16 | encode)
    echo "{\"kid\": \"$name\", \"kty\": \"RSA\", \"n\": \"$n\", \"e\": \"AQAB\"}" ;;
key-EC)
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$name.key"
    x=$(public | tail -c 64 | head -c 32 | encode) y=$(public | tail -c 32 | encode)
    echo "{\"kid\": \"$name\", \"kty\": \"EC\", \"crv\": \"P-256\", \"x\": \"$x\", \"y\": \"$y\"}" ;;
key-OKP)
    openssl genpkey -algorithm ED25519 -out "$name.key"
    echo "{\"kid\": \"$name\", \"kty\": \"OKP\", \"crv\": \"Ed25519\", \"x\": \"$(public | tail -c 32 | encode)\"}" ;;
sign-*)
    printf %s.%s "$(printf %s "$4" | encode)" "$(printf %s "$5" | encode)" >signed
    printf %s. "$(cat signed)"
    case $3 in
    RS256) openssl dgst -sha256 -sign "$name.key" signed ;;
    PS256) openssl dgst -sha256 -sign "$name.key" -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:32 signed ;;
    ES256)
        openssl dgst -sha256 -sign "$name.key" signed | openssl asn1parse -inform DER | sed -n 's/.*INTEGER *://p' |
            xargs printf %64s | tr ' ' 0 | basenc -d --base16 ;;
    EdDSA) openssl pkeyutl -sign -inkey "$name.key" -rawin -in signed ;;
    HS256) openssl dgst -sha256 -hmac "$name" -binary signed ;;
    esac | encode ;;
esac
