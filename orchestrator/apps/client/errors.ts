import { ConnectError } from '@connectrpc/connect';
import { ErrorInfoSchema } from '../../../proto/gen/evalmesh/v1/error_pb.js';
import { EvalmeshError, InputError } from '../../../schemas/errors.js';

/** The `EvalmeshError` or `InputError` behind an API error. Anything else is returned as it is. */
export function fromApiError(error: unknown): unknown {
  const info = error instanceof ConnectError ? error.findDetails(ErrorInfoSchema)[0] : undefined;
  if (!info || !(error instanceof ConnectError)) return error;
  if (info.issuesJson) return new InputError(JSON.parse(info.issuesJson), info.code);
  return new EvalmeshError(info.code, error.rawMessage.slice(`${info.code}: `.length), { cause: error });
}
