import { refuse } from '../../schemas/errors.js';
import { parseHttpUrl, readVariable, withVariables } from '../common/options.js';

export const OPENAI = 'https://api.openai.com';

export const isAzure = (origin: string) =>
  /\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$/.test(origin);

/** `/v1` is added unless the path names a version already, as `/api/paas/v4` and `/v1beta/openai` do. */
export function resolveBaseUrl(baseUrl: string | undefined): { origin: string; root: string } {
  const place = [baseUrl ? 'baseUrl' : 'OPENAI_BASE_URL'];
  const written = baseUrl ?? (process.env.OPENAI_BASE_URL?.trim() || OPENAI);
  const text = withVariables(written, (name) => readVariable(name, place));
  const { origin, pathname } = parseHttpUrl(text, place);
  const isAzuresOlderForm =
    /[?&]api-version=/.test(text) || (isAzure(origin) && pathname.includes('/deployments/'));
  if (isAzuresOlderForm)
    refuse(
      place,
      "is an Azure URL with a deployment or an api-version; write https://RESOURCE.openai.azure.com/openai/v1, give the deployment's name as the model, and name the key's variable in apiKeyEnv",
    );
  if (text.includes('?')) refuse(place, 'has a query (?); remove it');
  const root = pathname.replace(/\/+$/, '') || (isAzure(origin) ? '/openai' : '');
  if (/\/(responses|chat\/completions)$/.test(root))
    refuse(place, 'names one API of the server; end it at the root or at /v1');
  return { origin, root: /\/v\d/.test(root) ? root : `${root}/v1` };
}
