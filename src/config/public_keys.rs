//! The public keys that tickets may be signed with, from a PEM file or from a JWK Set (RFC 7517).

use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyAlgorithm, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey};
use serde::Deserialize;
use serde_json::Value;

/// The shortest modulus that signatures are checked with.
const RSA_BYTES: usize = 2048 / 8;
/// How the Base64 of a public key begins if its curve is P-256.
const P256_PREFIX: &str = "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE";

/// A key has one algorithm, so no ticket can have a public key taken for a secret.
#[derive(Clone)]
pub struct PublicKey {
    /// A key from PEM has no id.
    pub kid: Option<String>,
    pub algorithm: Algorithm,
    pub key: DecodingKey,
}

#[derive(Deserialize)]
struct KeySet {
    /// Each is read by itself, so that one of an unknown kind spoils none of the others.
    keys: Vec<Value>,
}

/// Reads the text of a file, which has keys in PEM or a JWK Set.
pub fn from_file(text: &str) -> Result<Vec<PublicKey>, String> {
    let keys = match text.trim_start().starts_with('{') {
        true => from_jwks(text)?,
        false => {
            let starts =
                text.match_indices("-----BEGIN").map(|(start, _)| from_pem(&text[start..]));
            starts.collect::<Option<_>>().unwrap_or_default()
        }
    };
    if keys.is_empty() {
        return Err(
            "expected an Ed25519, RSA or P-256 public key in PEM, as `openssl pkey -pubout` \
                    writes it, or a JWK Set with such a key; RSA takes 2048 bits or more"
                .into(),
        );
    }
    Ok(keys)
}

/// Returns the keys of a set that sign with RS256, ES256 or EdDSA.
pub fn from_jwks(json: &str) -> Result<Vec<PublicKey>, String> {
    let set: KeySet =
        serde_json::from_str(json).map_err(|error| format!("this is no JWK Set: {error}"))?;
    Ok(set.keys.into_iter().filter_map(signing_key).collect())
}

/// Reads the first key of a text.
fn from_pem(text: &str) -> Option<PublicKey> {
    let (label, body) = text.strip_prefix("-----BEGIN")?.split_once("-----")?;
    let pem = text.as_bytes();
    let (algorithm, key) = (DecodingKey::from_ed_pem(pem).map(|key| (Algorithm::EdDSA, key)))
        .or_else(|_| DecodingKey::from_rsa_pem(pem).map(|key| (Algorithm::RS256, key)))
        .or_else(|_| DecodingKey::from_ec_pem(pem).map(|key| (Algorithm::ES256, key)))
        .ok()?;
    let is_usable = match algorithm {
        Algorithm::RS256 => key.try_get_as_bytes().is_ok_and(|der| der.len() > RSA_BYTES),
        Algorithm::ES256 => body.trim_start().starts_with(P256_PREFIX),
        _ => true,
    };
    (is_usable && !label.contains("PRIVATE")).then_some(PublicKey { kid: None, algorithm, key })
}

fn signing_key(jwk: Value) -> Option<PublicKey> {
    let jwk = Jwk::deserialize(jwk).ok()?;
    let (algorithm, name) = match &jwk.algorithm {
        AlgorithmParameters::RSA(_) => (Algorithm::RS256, KeyAlgorithm::RS256),
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => {
            (Algorithm::ES256, KeyAlgorithm::ES256)
        }
        AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => {
            (Algorithm::EdDSA, KeyAlgorithm::EdDSA)
        }
        _ => return None,
    };
    let key = DecodingKey::from_jwk(&jwk).ok()?;
    let signs = jwk.common.public_key_use.is_none_or(|purpose| purpose == PublicKeyUse::Signature)
        && jwk.common.key_algorithm.is_none_or(|named| named == name);
    signs.then_some(PublicKey { kid: jwk.common.key_id, algorithm, key })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_set_gives_only_its_public_keys_for_signatures() {
        let rsa = |kid, more: Value| {
            let mut key = json!({ "kty": "RSA", "kid": kid, "n": "AQAB", "e": "AQAB" });
            key.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            key
        };
        let set = json!({ "keys": [
            { "kty": "oct", "kid": "secret", "k": "c2VjcmV0" },
            { "kty": "new" },
            rsa("encrypts", json!({ "use": "enc" })),
            rsa("other", json!({ "alg": "PS256" })),
            rsa("good", json!({ "alg": "RS256", "use": "sig", "ext": true, "key_ops": ["verify"] })),
        ] });
        let keys = from_file(&set.to_string()).unwrap();
        assert_eq!(Vec::from_iter(keys.iter().map(|key| key.kid.as_deref())), [Some("good")]);
        assert!(from_file(r#"{"keys": []}"#).is_err());
    }
}
