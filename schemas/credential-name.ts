/** The name of a field, header or variable whose value is taken for a credential. */
export const CREDENTIAL_NAME =
  /(key|token|secret|password|passwd|pwd|auth|authorization|cookie|credentials?|jwt|bearer|signature|sig)$/i;
