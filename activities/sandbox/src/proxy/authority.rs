//! The certificate authority that only the sandbox trusts. Its key lives in the worker's memory and nowhere else.

use std::sync::Arc;

use anyhow::Result;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer},
};
use tokio_rustls::TlsAcceptor;

/// Java wants one, although the store holds nothing secret.
pub(super) const JAVA_STORE_PASSWORD: &str = "changeit";

pub(super) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    site_key: KeyPair,
    /// Its own certificate and all that the worker trusts, since a tunnel shows a site's real certificate.
    pub bundle: String,
    pub java_store: Vec<u8>,
}

impl Authority {
    pub fn new(roots: &[CertificateDer<'static>]) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "rig sandbox");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        let trusted: Vec<_> = [issuer.der()].into_iter().chain(roots).collect();
        let (bundle, java_store) = (trusted.iter().map(|it| pem(it)).collect(), java_store(&trusted));
        Ok(Self { issuer, site_key: KeyPair::generate()?, bundle, java_store })
    }

    pub fn acceptor(&self, host: &str) -> Result<TlsAcceptor> {
        let mut params = CertificateParams::new([host.to_owned()])?;
        // Python checks for both of these, and rcgen's default serial would be the same for every site.
        params.use_authority_key_identifier_extension = true;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.serial_number = Some(uuid::Uuid::new_v4().as_u64_pair().0.into());
        let certificate = params.signed_by(&self.site_key, &self.issuer)?;
        let key = PrivatePkcs8KeyDer::from(self.site_key.serialize_der());
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(vec![certificate.der().clone()], key.into())?;
        Ok(Arc::new(config).into())
    }
}

fn pem(certificate: &CertificateDer) -> String {
    let lines: Vec<_> = certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

/// Java reads no PEM file. This is version 2 of its JKS format, with trusted certificates only.
fn java_store(certificates: &[&CertificateDer]) -> Vec<u8> {
    const MAGIC_AND_VERSION: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
    const TRUSTED_ENTRY: [u8; 4] = [0, 0, 0, 2];
    const NO_DATE: [u8; 8] = [0; 8];
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [&MAGIC_AND_VERSION[..], &(certificates.len() as u32).to_be_bytes()].concat();
    for (index, certificate) in certificates.iter().enumerate() {
        let (alias, length) = (text(&index.to_string()), (certificate.len() as u32).to_be_bytes());
        store.extend([&TRUSTED_ENTRY[..], &alias, &NO_DATE, &text("X.509"), &length, certificate].concat());
    }
    let password: Vec<u8> = JAVA_STORE_PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let checksum = digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&password[..], b"Mighty Aphrodite", &store].concat());
    [&store, checksum.as_ref()].concat()
}
